// What a request says about its sender and about the collector's own address, and how much of it to believe.
import { isIP } from 'node:net'
import { failure } from '../core'
import type { Incoming } from './http'

const LOOPBACK = /^(?:localhost|127\.[\d.]+|\[::1\])(?::\d+)?$/
/** Some proxies add the port, and a dual-stack socket writes IPv4 as IPv6. */
const DECORATED_ADDRESS = /^(?:::ffff:)?(\d+\.\d+\.\d+\.\d+)(?::\d+)?$|^\[(.*)\](?::\d+)?$/i

function plainAddress(text = ''): string | undefined {
  const [, v4, v6] = DECORATED_ADDRESS.exec(text) ?? []
  const address = v4 ?? v6 ?? text
  return address.length <= 64 && isIP(address) !== 0 ? address : undefined
}

export class Proxies {
  /** How many proxies stand before the collector. */
  readonly #count: number

  constructor(trustProxy: unknown = false) {
    const count = trustProxy === true ? Infinity : trustProxy === false ? 0 : trustProxy
    if (typeof count !== 'number' || !(count >= 0) || Math.floor(count) !== count) {
      throw failure('ConfigError', 'trustProxy must be true, false, or the number of proxies.')
    }
    this.#count = count
  }

  /** Each proxy adds to the end of the list, so whatever comes before their entries is the sender's own claim. */
  #forwarded(request: Incoming, name: string, count = this.#count): string | undefined {
    const entries = this.#count > 0 ? request.header(name)?.split(',') : undefined
    return entries?.[Math.max(0, entries.length - count)]?.trim() || undefined
  }

  addressOf(request: Incoming): string | undefined {
    return plainAddress(this.#forwarded(request, 'x-forwarded-for') ?? request.address)
  }

  hostOf(request: Incoming): string | undefined {
    return this.#forwarded(request, 'x-forwarded-host', Infinity) ?? request.header('host') ?? request.host
  }

  /** Whether the host is evidently not the one that the browser asked for. */
  hidesHost(request: Incoming): boolean {
    const [host = '', forwarded] = [this.hostOf(request), request.header('x-forwarded-host')]
    if (forwarded !== undefined) return this.#count === 0 && forwarded !== host
    const pageHost = request.header('origin')?.split('//')[1] ?? host
    return request.header('x-forwarded-for') !== undefined && LOOPBACK.test(host) && !LOOPBACK.test(pageHost)
  }

  /** A secure page cannot reach plain HTTP except on loopback, so its request has passed through TLS somewhere. */
  protocolOf(request: Incoming): 'http' | 'https' {
    if (request.isEncrypted || this.#forwarded(request, 'x-forwarded-proto', Infinity) === 'https') return 'https'
    const page = request.header('origin') ?? request.header('referer')
    return page?.startsWith('https:') && !LOOPBACK.test(this.hostOf(request) ?? '') ? 'https' : 'http'
  }
}
