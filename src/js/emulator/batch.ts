import { type Call, requireContentType } from './call'
import { checkRows, forEachRow } from './ndjson'
import type { EncodedBody } from './payload'
import { badRequest } from './reply'
import type { EmulatorOptions } from './types'

const UNCOMPRESSED_LENGTH = 'x-snowflake-uncompressed-content-length'

/** The rows of one append. */
export interface Batch {
  /** The rows that the table takes. */
  body: EncodedBody
  /** Rejected rows included. */
  rowCount: number
  /** A message for each rejected row. */
  errors: string[]
}

/** Throws a `Refusal` unless the request holds well-formed rows. */
export function readBatch({ request, payload }: Call, rejectRow: EmulatorOptions['rejectRow']): Batch {
  requireContentType(request, 'application/x-ndjson')
  const ndjson = payload.decoded()
  const declaredLength = request.headers[UNCOMPRESSED_LENGTH]
  if (declaredLength !== undefined && declaredLength !== String(ndjson.length)) {
    throw badRequest(`${UNCOMPRESSED_LENGTH} does not match the body, which has ${ndjson.length} bytes.`)
  }
  checkRows(ndjson)

  const kept: string[] = []
  const errors: string[] = []
  if (rejectRow) {
    forEachRow(ndjson, (start, end) => {
      const line = ndjson.toString('utf8', start, end)
      const message = rejectRow(JSON.parse(line))
      if (typeof message === 'string') errors.push(message)
      else kept.push(line)
    })
  }
  const body = errors.length === 0 ? payload.encoded : { bytes: Buffer.from(kept.join('\n')), encoding: 'identity' }
  return { body, rowCount: request.rowCount, errors }
}
