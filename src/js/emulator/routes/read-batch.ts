import { type Batch, BatchBuilder } from '../batch'
import { type Call, requireContentType } from '../call'
import type { ObjectName } from '../identifiers'
import { checkRows, forEachRow } from '../ndjson'
import { badRequest } from '../reply'
import type { AccountState } from '../route'

const UNCOMPRESSED_LENGTH = 'x-snowflake-uncompressed-content-length'

/** Throws an `HttpError` unless the pipe has a table, and the request holds well-formed rows. */
export function readBatch({ request, payload }: Call, { pipes, rejectRow }: AccountState, pipe: ObjectName): Batch {
  const builder = new BatchBuilder(pipes.destinationOf(pipe), rejectRow)
  requireContentType(request, 'application/x-ndjson')
  const ndjson = payload.decoded()
  const declaredLength = request.headers[UNCOMPRESSED_LENGTH]
  if (declaredLength !== undefined && declaredLength !== String(ndjson.length)) {
    throw badRequest(`${UNCOMPRESSED_LENGTH} does not match the body, which has ${ndjson.length} bytes.`)
  }
  checkRows(ndjson)
  if (builder.validatesRows) forEachRow(ndjson, (start, end) => builder.add(ndjson.toString('utf8', start, end)))
  return builder.build(request.rowCount, payload.encoded)
}
