import { type Call, requireContentType } from '../call'
import { ELASTIC } from '../channel'
import { discardsAppend } from '../faults'
import { decodeSegment, objectInPath, SCHEMA_PATH } from '../identifiers'
import type { JsonObject } from '../json'
import type { NamedChannel } from '../named-channel'
import { badRequest, HttpError } from '../reply'
import type { AccountState, Route } from '../route'
import { readBatch } from './read-batch'

const CHANNEL_PATH = `${SCHEMA_PATH}/pipes/(?<name>[^/]+)/channels/(?<channel>[^/]+)`

function channelName({ params }: Call): string {
  const name = decodeSegment(params.channel).toUpperCase()
  if (name === ELASTIC) throw badRequest(`The channel name ${ELASTIC} is reserved.`)
  return name
}

function existingChannel(call: Call, { pipes }: AccountState): NamedChannel {
  const name = channelName(call)
  const channel = pipes.findPipe(objectInPath(call))?.named.get(name)
  if (channel) return channel
  const message = `Channel ${name} does not exist or is not authorized.`
  throw new HttpError(404, 'ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED', message)
}

const namedChannels = (call: Call, account: AccountState) => [existingChannel(call, account)]

function readOptions({ request, payload }: Call): JsonObject {
  if (request.bodyBytes === 0) return {}
  requireContentType(request, 'application/json')
  const options = payload.json()
  if (!options) throw badRequest('The body must be a JSON object.')
  return options
}

function protectUncommittedRows(channel: NamedChannel | undefined, options: JsonObject): void {
  const protect = options.fail_on_uncommitted_rows ?? false
  if (typeof protect !== 'boolean') throw badRequest('fail_on_uncommitted_rows must be a boolean.')
  if (protect && channel?.hasUncommittedRows) {
    throw new HttpError(409, 'ERR_CHANNEL_HAS_UNCOMMITTED_DATA', `Channel ${channel.name} has uncommitted rows.`)
  }
}

const open: Route = {
  kind: 'open',
  method: 'PUT',
  path: new RegExp(`^/v2/streaming/${CHANNEL_PATH}$`),
  namedChannels,
  serve(call, { tokens, pipes }) {
    tokens.check(call.request)
    const name = channelName(call)
    const options = readOptions(call)
    const offsetToken = options.offset_token ?? undefined
    if (offsetToken !== undefined && typeof offsetToken !== 'string') throw badRequest('offset_token must be a string.')
    const pipe = pipes.ensurePipe(objectInPath(call))
    protectUncommittedRows(pipe.named.get(name), options)
    const { channel, continuationToken } = pipe.open(name, offsetToken)
    return { status: 200, body: { next_continuation_token: continuationToken, channel_status: pipe.statusOf(channel) } }
  },
}

const drop: Route = {
  kind: 'drop',
  method: 'DELETE',
  path: open.path,
  namedChannels,
  serve(call, account) {
    account.tokens.check(call.request)
    const channel = existingChannel(call, account)
    protectUncommittedRows(channel, readOptions(call))
    account.pipes.ensurePipe(objectInPath(call)).drop(channel)
    return { status: 200, body: {} }
  },
}

const append: Route = {
  kind: 'append',
  method: 'POST',
  path: new RegExp(`^/v2/streaming/data/${CHANNEL_PATH}/rows$`),
  namedChannels,
  serve(call, account, fault) {
    const { request, payload } = call
    account.tokens.check(request)
    const channel = existingChannel(call, account)
    channel.rateLimit.admit(call.receivedAt, payload.decoded().length)
    const { continuationToken = '', endOffsetToken, offsetToken } = request.query
    const read = () => readBatch(call, account, objectInPath(call))
    // With no delay, the rows would commit before the fault could discard them.
    const commitDelayMs = discardsAppend(fault) ? Infinity : account.commitDelayMs + (fault.commitDelayMs ?? 0)
    const next = channel.append(continuationToken, read, endOffsetToken ?? offsetToken ?? null, commitDelayMs)
    return { status: 200, body: { message: 'OK', status_code: 0, next_continuation_token: next } }
  },
}

export const namedRoutes = [open, drop, append]
