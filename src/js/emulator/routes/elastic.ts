import type { Call } from '../call'
import { ELASTIC } from '../channel'
import { type ObjectName, objectInPath, SCHEMA_PATH } from '../identifiers'
import { defaultPipeOf } from '../pipes'
import { badRequest, type Reply } from '../reply'
import type { AccountState, Route } from '../route'
import { readBatch } from './read-batch'

const NAMED_ONLY_PARAMETERS = ['offsetToken', 'startOffsetToken', 'endOffsetToken', 'continuationToken']

function append(call: Call, account: AccountState, pipeName: ObjectName): Reply {
  const forbidden = NAMED_ONLY_PARAMETERS.find((name) => name in call.request.query)
  if (forbidden) throw badRequest(`An Elastic append must not have ${forbidden}.`)
  const batch = readBatch(call, account, pipeName)
  account.pipes.ensurePipe(pipeName).elastic.commit(batch)
  // Snowflake's SDK needs a continuation token here, though it never sends one back.
  return { status: 200, body: { message: 'OK', status_code: 0, next_continuation_token: '0_0' } }
}

const appendToTable: Route = {
  kind: 'append',
  method: 'POST',
  path: new RegExp(`^/v2/streaming/data/${SCHEMA_PATH}/tables/(?<name>[^/]+)/rows$`),
  serve(call, account) {
    account.tokens.check(call.request)
    return append(call, account, defaultPipeOf(objectInPath(call)))
  },
}

const appendToPipe: Route = {
  kind: 'append',
  method: 'POST',
  path: new RegExp(`^/v2/streaming/data/${SCHEMA_PATH}/pipes/(?<name>[^/]+)/channels/${ELASTIC}/rows$`),
  serve(call, account) {
    account.tokens.check(call.request)
    return append(call, account, objectInPath(call))
  },
}

export const elasticRoutes = [appendToTable, appendToPipe]
