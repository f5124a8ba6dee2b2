import { timingSafeEqual } from 'node:crypto'
import { failure, kindOf, readName } from '../core'
import type { Incoming } from './http'

const MAX_KEY_LENGTH = 255
/** Basic authentication ends the key at a colon, and the browser library puts it into a URL as it is. */
const KEY = new RegExp(`^[\\w.~+=-]{1,${MAX_KEY_LENGTH}}$`)

/** Every key takes the same room, with its length first, so that a comparison tells nothing of the length either. */
function pad(key: string, into: Buffer): Buffer {
  into.fill(0)
  into[0] = into.write(key, 1)
  return into
}

/** Finds the source that a write key belongs to, in a time that does not depend on how near a wrong key is. */
export class WriteKeys {
  readonly #sources: { name: string; key: Buffer }[] = []
  readonly #given = Buffer.alloc(1 + MAX_KEY_LENGTH)

  constructor(writeKeys: unknown) {
    const entries = kindOf(writeKeys) === 'an object' ? Object.entries(writeKeys as object) : []
    if (entries.length === 0) {
      throw failure('ConfigError', "writeKeys must give each source's key, as in { web: process.env.WEB_WRITE_KEY }.")
    }
    for (const [source, key] of entries) {
      const name = readName("A source's name", source)
      const of = `The write key of ${JSON.stringify(name)}`
      if (typeof key !== 'string') throw failure('ConfigError', `${of} must be a string, not ${kindOf(key)}.`)
      if (!KEY.test(key)) {
        throw failure('ConfigError', `${of} must be 1 to ${MAX_KEY_LENGTH} letters, digits or any of . _ ~ + = -`)
      }
      const twin = this.sourceOf(key)
      if (twin) throw failure('ConfigError', `${of} is also that of ${JSON.stringify(twin)}. Give each its own.`)
      this.#sources.push({ name, key: pad(key, Buffer.alloc(1 + MAX_KEY_LENGTH)) })
    }
  }

  get names(): string[] {
    return this.#sources.map(({ name }) => name)
  }

  sourceOf(key: unknown): string | undefined {
    if (typeof key !== 'string' || Buffer.byteLength(key) > MAX_KEY_LENGTH) return undefined
    const given = pad(key, this.#given)
    let found: string | undefined
    for (const source of this.#sources) if (timingSafeEqual(given, source.key)) found = source.name
    return found
  }

  /**
   * A site behind a password makes the browser send a Basic header of its own, so a header that does not match is not
   * the last word. RudderStack's beacon has the key in its query.
   */
  sourceOfRequest(request: Incoming, query: string, inBody: unknown): string | undefined {
    return (
      this.sourceOf(inBody) ??
      this.sourceOf(basicUser(request.header('authorization'))) ??
      this.sourceOf(new URLSearchParams(query).get('writeKey'))
    )
  }
}

function basicUser(header: string | undefined): string | undefined {
  if (header === undefined || !/^basic /i.test(header)) return undefined
  return Buffer.from(header.slice('basic '.length), 'base64').toString().split(':', 1)[0]
}
