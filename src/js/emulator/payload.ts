import { gunzipSync } from 'node:zlib'
import { decompress as unzstd } from 'fzstd'
import { type JsonObject, parseObject } from './json'
import { badRequest, HttpError } from './reply'

/** A request body as sent. Tables keep rows in this form, which is compact and off the JavaScript heap. */
export interface EncodedBody {
  bytes: Buffer
  encoding: string
}

// Far above any batch, and below the longest string that Node can make of a row.
const MAX_DECODED_BYTES = 256 * 2 ** 20

const tooLarge = () =>
  new HttpError(413, 'REQUEST_BODY_TOO_LARGE', `The uncompressed body is over ${MAX_DECODED_BYTES} bytes.`)

const DECODERS = new Map<string, (bytes: Buffer) => Uint8Array>([
  ['identity', (bytes) => bytes],
  ['gzip', (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_DECODED_BYTES })],
  ['zstd', (bytes) => unzstd(bytes)],
])

export function decode({ bytes, encoding }: EncodedBody): Buffer {
  const decoder = DECODERS.get(encoding)
  if (!decoder) throw badRequest('Content-Encoding must be zstd or gzip, or absent.')
  let decoded: Uint8Array
  try {
    decoded = decoder(bytes)
  } catch (error) {
    const isTooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE'
    throw isTooLarge ? tooLarge() : badRequest(`The body is not valid ${encoding}.`)
  }
  if (encoding !== 'identity' && decoded.length > MAX_DECODED_BYTES) throw tooLarge()
  return Buffer.from(decoded.buffer, decoded.byteOffset, decoded.byteLength)
}

/** The body of the request being served, decompressed at most once. */
export class Payload {
  readonly encoded: EncodedBody
  #decoded: Buffer | undefined

  constructor(bytes: Buffer, contentEncoding: string | undefined) {
    this.encoded = { bytes, encoding: contentEncoding?.toLowerCase() || 'identity' }
  }

  /** Throws an `HttpError` if the body does not match its encoding. */
  decoded(): Buffer {
    this.#decoded ??= decode(this.encoded)
    return this.#decoded
  }

  text(): string {
    return this.decoded().toString()
  }

  /** Gives undefined unless the body is one JSON object. */
  json(): JsonObject | undefined {
    return parseObject(this.text())
  }
}
