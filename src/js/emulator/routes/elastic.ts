import { defaultPipeOf, ELASTIC } from '../catalog'
import { type ObjectName, objectInPath, SCHEMA_PATH } from '../identifiers'
import { checkRows } from '../ndjson'
import { type Account, badRequest, type Call, type Reply, type Route, requireContentType } from '../route'

const NAMED_ONLY_PARAMETERS = ['offsetToken', 'startOffsetToken', 'endOffsetToken', 'continuationToken']
const UNCOMPRESSED_LENGTH = 'x-snowflake-uncompressed-content-length'

function append({ request, payload }: Call, { catalog }: Account, pipeName: ObjectName): Reply {
  const forbidden = NAMED_ONLY_PARAMETERS.find((name) => name in request.query)
  if (forbidden) throw badRequest(`An Elastic append must not have ${forbidden}.`)
  requireContentType(request, 'application/x-ndjson')

  const ndjson = payload.decoded()
  const declaredLength = request.headers[UNCOMPRESSED_LENGTH]
  if (declaredLength !== undefined && declaredLength !== String(ndjson.length)) {
    throw badRequest(`${UNCOMPRESSED_LENGTH} does not match the body, which has ${ndjson.length} bytes.`)
  }
  checkRows(ndjson)

  const pipe = catalog.ensurePipe(pipeName)
  catalog.insert(pipe.table, payload.encoded)
  pipe.elastic.rowsInserted += request.rowCount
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
