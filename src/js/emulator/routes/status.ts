import { type Call, requireContentType } from '../call'
import { ELASTIC } from '../channel'
import { objectInPath, partsOf, SCHEMA_PATH } from '../identifiers'
import type { Pipe } from '../pipe'
import { missing } from '../pipes'
import { badRequest, HttpError } from '../reply'
import type { AccountState, Route } from '../route'

// The service has a cap, but does not publish it.
const MAX_CHANNELS = 1000

function readStatusRequest(call: Call, { pipes }: AccountState): { pipe: Pipe; names: string[] } {
  requireContentType(call.request, 'application/json')
  const names = call.payload.json()?.channel_names
  if (!Array.isArray(names) || names.some((name) => typeof name !== 'string')) {
    throw badRequest('The body must be a JSON object whose channel_names is an array of strings.')
  }
  if (names.length > MAX_CHANNELS) {
    const message = `Ask for at most ${MAX_CHANNELS} channels at a time.`
    throw new HttpError(400, 'ERR_GET_CHANNEL_STATUS_BATCH_TOO_MANY_CHANNELS', message)
  }
  const id = objectInPath(call)
  const pipe = pipes.findPipe(id)
  if (!pipe) throw missing('Pipe', partsOf(id))
  return { pipe, names }
}

const bulkChannelStatus: Route = {
  kind: 'status',
  method: 'POST',
  path: new RegExp(`^/v2/streaming/${SCHEMA_PATH}/pipes/(?<name>[^/]+):bulk-channel-status$`),
  namedChannels(call, account) {
    const { pipe, names } = readStatusRequest(call, account)
    return names.flatMap((name) => pipe.named.get(name) ?? [])
  },
  serve(call, account) {
    account.tokens.check(call.request)
    const { pipe, names } = readStatusRequest(call, account)
    const channels = names.flatMap((name) => (name === ELASTIC ? pipe.elastic : (pipe.named.get(name) ?? [])))
    const statuses = Object.fromEntries(channels.map((channel) => [channel.name, pipe.statusOf(channel)]))
    return { status: 200, body: { channel_statuses: statuses } }
  },
}

export const statusRoutes = [bulkChannelStatus]
