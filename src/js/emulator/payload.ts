import { gunzipSync } from 'node:zlib'
import { decompress as unzstd } from 'fzstd'
import { type JsonObject, parseObject } from './json'
import { badRequest } from './reply'

/** A request body as sent. Tables keep rows in this form, which is compact and off the JavaScript heap. */
export interface EncodedBody {
  bytes: Buffer
  encoding: string
}

const DECODERS = new Map<string, (bytes: Buffer) => Uint8Array>([
  ['identity', (bytes) => bytes],
  ['gzip', (bytes) => gunzipSync(bytes)],
  ['zstd', (bytes) => unzstd(bytes)],
])

export function decode({ bytes, encoding }: EncodedBody): Buffer {
  const decoder = DECODERS.get(encoding)
  if (!decoder) throw badRequest('Content-Encoding must be zstd or gzip, or absent.')
  try {
    const decoded = decoder(bytes)
    return Buffer.from(decoded.buffer, decoded.byteOffset, decoded.byteLength)
  } catch {
    throw badRequest(`The body is not valid ${encoding}.`)
  }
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
