import { type Instant, msBetween, now } from './clock'
import { type Handler, type Listener, LOOPBACK } from './listener'

/** The emulator's ports. The first is the account URL, and also the ingest host until a failover adds another. */
export class Hosts {
  readonly #listen: (port: number, handle: Handler) => Promise<Listener>
  readonly #listeners: Promise<Listener>[] = []
  // No port: clients take it from the account URL, and Snowflake's SDK fails if the name has one.
  #ingestHost = LOOPBACK
  #failover: { startedAt: Instant; durationMs: number } | undefined

  constructor(listen: (port: number, handle: Handler) => Promise<Listener>) {
    this.#listen = listen
  }

  get ingestHost(): string {
    return this.#ingestHost
  }

  /** The new listener is the only one that takes ingest calls. `handlerFor` is given a test of whether it does now. */
  async add(port: number, handlerFor: (takesIngest: () => boolean) => Handler): Promise<string> {
    const count = this.#listeners.length + 1
    const isLatest = () => this.#listeners.length === count
    const starting = this.#listen(
      port,
      handlerFor(() => isLatest() && !this.#isFailingOver()),
    )
    this.#listeners.push(starting)
    const { url } = await starting
    if (count > 1 && isLatest()) this.#ingestHost = new URL(url).host
    return url
  }

  /** No host takes ingest calls for this long. */
  suspendIngest(durationMs: number): void {
    this.#failover = { startedAt: now(), durationMs }
  }

  resumeIngest(): void {
    this.#failover = undefined
  }

  async close(): Promise<void> {
    await Promise.all(this.#listeners.map(async (listener) => (await listener).close()))
  }

  #isFailingOver(): boolean {
    // An end is final, even if the fake clock that brought it about is then removed.
    if (this.#failover && msBetween(this.#failover.startedAt, now()) >= this.#failover.durationMs) this.resumeIngest()
    return this.#failover !== undefined
  }
}
