import { refusal } from '../errors'
import type { Bridge } from '../native/bridge'
import { Waiters } from '../wait'

/** What an append costs besides its rows: its place in the ledger, its token, and any promise with its resolver. */
export function appendOverhead(hasPromise: boolean): number {
  return hasPromise ? 256 : 128
}

/** A client's memory limit. Rust counts what it holds and frees it by itself; this adds what it has not seen yet. */
export class Budget {
  readonly waiters = new Waiters()
  /** A reading of Rust's count. It is renewed with each chunk and before any refusal. */
  #nativeBytes = 0
  #localBytes = 0
  /** The largest append refused since there last was room. */
  #wantedBytes = 0

  constructor(
    private readonly bridge: Bridge,
    readonly maxBytes: number,
  ) {
    bridge.afterEvents = () => this.waiters.check()
  }

  take(bytes: number): void {
    if (this.#nativeBytes + this.#localBytes + bytes > this.maxBytes && bytes > this.#freeBytes()) this.#refuse(bytes)
    this.#localBytes += bytes
  }

  handedOver(bytes: number, nativeBytes: number): void {
    this.#localBytes -= bytes
    this.#nativeBytes = nativeBytes
  }

  /** Asks for more than one row's room, so that a producer wakes to do real work. */
  hasRoom(): boolean {
    if (this.#freeBytes() < Math.max(this.#wantedBytes, this.maxBytes / 8)) return false
    this.#wantedBytes = 0
    return true
  }

  #freeBytes(): number {
    this.#nativeBytes = this.bridge.native.bufferedBytes()
    return this.maxBytes - this.#nativeBytes - this.#localBytes
  }

  #refuse(bytes: number): never {
    if (bytes > this.maxBytes) throw this.neverFits()
    this.#wantedBytes = Math.max(this.#wantedBytes, bytes)
    throw refusal(
      'ReceiverSaturated',
      `The buffer is full (maxBufferedBytes is ${this.maxBytes}). Await waitForCapacity() and append again.`,
    )
  }

  /** Not `ReceiverSaturated`, which callers would retry for ever. */
  neverFits(): Error {
    const limit = `maxBufferedBytes (${this.maxBytes})`
    return refusal('InvalidArgument', `This append alone is larger than ${limit}. Append less at once, or raise it.`)
  }
}
