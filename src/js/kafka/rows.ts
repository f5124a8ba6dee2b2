// A message's row, as the append gets it.
import { isUtf8 } from 'node:buffer'
import { types } from 'node:util'
import type { Encode } from '../channel/delivery'
import { fieldsOfRow, isPlain, oneJson, oneRow } from '../core'
import type { KafkaMessage } from './types'

export const METADATA_COLUMN = 'RECORD_METADATA'

const [OPENING_BRACE, CLOSING_BRACE] = [0x7b, 0x7d]

const isJson = (row: unknown): row is string | Uint8Array => typeof row === 'string' || types.isUint8Array(row)

export const encoderOf = (row: unknown): Encode<unknown> => (isJson(row) ? oneJson : oneRow)

/** The built-in channels pass over a byte order mark, and `JSON.parse` does not. */
export function withoutByteOrderMark(row: unknown): unknown {
  if (typeof row === 'string') return row.replace(/^\ufeff/, '')
  return isJson(row) && row[0] === 0xef && row[1] === 0xbb && row[2] === 0xbf ? (row as Uint8Array).subarray(3) : row
}

/** What is not a row stays as it is, so that the append refuses it in its usual words. */
export function withMetadata(row: unknown, message: KafkaMessage): unknown {
  const metadata = metadataOf(message)
  if (isJson(row)) return withMember(typeof row === 'string' ? Buffer.from(row) : row, JSON.stringify(metadata))
  try {
    return { ...(isPlain(row) ? (row as object) : fieldsOfRow(row, () => 'BASE64')), [METADATA_COLUMN]: metadata }
  } catch {
    return row
  }
}

function metadataOf({ topic, partition, offset, timestamp, timestampType, key, headers }: KafkaMessage): object {
  const metadata: Record<string, unknown> = { topic, partition, offset }
  if (timestamp >= 0) metadata[timestampType] = timestamp
  metadata.SnowflakeConnectorPushTime = Date.now()
  if (key !== null) metadata.key = textOf(key)
  const entries = Object.entries(headers)
  if (entries.length > 0)
    metadata.headers = Object.fromEntries(entries.map(([name, data]) => [name, data ? textOf(data) : null]))
  return metadata
}

const textOf = (bytes: Buffer) => bytes.toString(isUtf8(bytes) ? 'utf8' : 'base64')

/** Adds the member without parsing, so that digits are kept. It comes last, so it wins over one of the same name. */
function withMember(json: Uint8Array, metadata: string): Uint8Array {
  const end = lastSignBefore(json, json.length)
  if (json[end] !== CLOSING_BRACE) return json
  const comma = json[lastSignBefore(json, end)] === OPENING_BRACE ? '' : ','
  const member = `${comma}"${METADATA_COLUMN}":${metadata}}`
  const joined = Buffer.allocUnsafe(end + Buffer.byteLength(member))
  joined.set(json.subarray(0, end))
  joined.write(member, end)
  return joined
}

function lastSignBefore(json: Uint8Array, end: number): number {
  let at = end - 1
  while (json[at] === 0x20 || json[at] === 0x0a || json[at] === 0x0d || json[at] === 0x09) at--
  return at
}
