import { refusal } from '../errors'
import { Waiters } from '../wait'

/** What an append costs besides its rows: its place in the ledger, its token, and any promise with its resolver. */
export function appendOverhead(hasPromise: boolean): number {
  return hasPromise ? 256 : 128
}

interface Limit {
  maxBytes: number
  /** For messages: what is full, and the option that sizes it. */
  names: [place: string, option: string]
  /** Rust counts what it holds, and frees it without the event loop. */
  readNativeBytes(): number
}

/** A limit on bytes held. It adds to Rust's count what Rust has not seen. An append must also fit its parent. */
export class Budget {
  readonly waiters: Waiters
  readonly maxBytes: number
  /** A reading of Rust's count. It is renewed with each chunk and before any refusal. */
  #nativeBytes: number
  #localBytes = 0
  /** The largest append refused since there last was room. */
  #wantedBytes = 0

  constructor(
    private readonly limit: Limit,
    private readonly parent?: Budget,
  ) {
    this.maxBytes = limit.maxBytes
    this.waiters = parent?.waiters ?? new Waiters()
    this.#nativeBytes = limit.readNativeBytes()
  }

  get localBytes(): number {
    return this.#localBytes
  }

  take(bytes: number): void {
    if (this.#nativeBytes + this.#localBytes + bytes > this.maxBytes && bytes > this.#freeBytes()) this.#refuse(bytes)
    this.parent?.take(bytes)
    this.#localBytes += bytes
  }

  /** For what JavaScript still holds after Rust has let go. Negative to give it back. */
  retain(bytes: number): void {
    this.#localBytes += bytes
  }

  handedOver(bytes: number): void {
    this.parent?.handedOver(bytes)
    this.#localBytes -= bytes
    this.#freeBytes()
  }

  /** Asks for more than one row's room, so that a producer wakes to do real work. */
  hasRoom(): boolean {
    if (this.#freeBytes() < Math.max(this.#wantedBytes, this.maxBytes / 8)) return false
    if (this.parent?.hasRoom() === false) return false
    this.#wantedBytes = 0
    return true
  }

  /** Not `ReceiverSaturated`, which callers would retry for ever. */
  checkCanEverFit(bytes: number): void {
    this.parent?.checkCanEverFit(bytes)
    if (bytes <= this.maxBytes) return
    const limit = `${this.limit.names[1]} (${this.maxBytes})`
    throw refusal('InvalidArgument', `This append alone is larger than ${limit}. Append less at once, or raise it.`)
  }

  #freeBytes(): number {
    this.#nativeBytes = this.limit.readNativeBytes()
    return this.maxBytes - this.#nativeBytes - this.#localBytes
  }

  #refuse(bytes: number): never {
    this.checkCanEverFit(bytes)
    this.#wantedBytes = Math.max(this.#wantedBytes, bytes)
    const [place, option] = this.limit.names
    const message = `The ${place} is full (${option} is ${this.maxBytes}). Await waitForCapacity() and append again.`
    throw refusal('ReceiverSaturated', message)
  }
}
