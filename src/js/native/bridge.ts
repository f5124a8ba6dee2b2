import { type ErrorData, failure, failureFrom } from '../errors'
import { type LogRecord, log } from '../log'
import type { Stats } from '../metrics'
import { Budget } from '../pipeline/budget'
import { clearInterval, setImmediate, setInterval } from '../timers'
import { addon, type NativeClient } from './addon'

/** What became of the rows from `start` up to `end`. */
export type Report = { start: number; end: number; requestId: string; retryCount: number } & (
  | { verdict: 'durable' }
  | { verdict: 'failed'; error: ErrorData; maybeStored: boolean; rows: string | null }
)

/** Where a Named channel stands. */
export interface Progress {
  acceptedBefore: number
  committedOffset: string | null
  lastPollError: string | null
}

/** See `Notice` in `src/outbox.rs`. */
export type Notice =
  | { type: 'report'; report: Report }
  | { type: 'progress'; progress: Progress }
  | { type: 'spooled'; range: { start: number; end: number } }
  | { type: 'delivered'; before: number | null }
  | { type: 'lost'; error: ErrorData }
  | { type: 'leftOverEnded'; error: ErrorData | null }
  | { type: 'stopped'; error: ErrorData }

type Event =
  | { type: 'answer'; call: number; value: unknown; error: ErrorData | null }
  | { type: 'channel'; channel: number; notice: Notice }
  | { type: 'question'; id: number; question: never }
  | { type: 'log'; record: Omit<LogRecord, 'time'> }

export interface ChannelListener {
  onNotice(notice: Notice): void
}

/** Each settled promise runs the caller's code, which often appends again, so a backlog is worked off in slices. */
const ROWS_PER_TURN = 4096

/** One client's line to Rust: calls go down, and events come back in batches. */
export class Bridge {
  readonly native: NativeClient
  readonly budget: Budget
  readonly logFields: LogRecord['fields']
  /** Turning failed batches back into text costs time, so it waits for a handler that wants them. */
  wantsFailedRows = false

  readonly #calls = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>()
  readonly #channels = new Map<number, ChannelListener>()
  readonly #holders = new Set<object>()
  readonly #keepAlive = setInterval(() => {}, 2 ** 30).unref()
  readonly #events: Event[] = []
  #isTurnScheduled = false
  #answer: (question: never) => Promise<unknown> = async () => {}
  #lastId = 0
  #isReleased = false

  constructor(clientName: string, maxBytes: number) {
    this.native = new (addon().NativeClient)(clientName, () => this.#scheduleTurn())
    this.logFields = { client: clientName }
    const readNativeBytes = () => this.native.bufferedBytes()
    this.budget = new Budget({ maxBytes, names: ['buffer', 'maxBufferedBytes'], readNativeBytes })
  }

  stats(): Stats {
    const stats: Stats = JSON.parse(this.native.stats())
    return { ...stats, bufferedBytes: stats.bufferedBytes + this.budget.localBytes }
  }

  call<T>(request: { call: string } & Record<string, unknown>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#isReleased) throw closedClient()
      const id = ++this.#lastId
      this.native.call(id, JSON.stringify(request, wellFormed))
      this.#calls.set(id, { resolve: resolve as (value: unknown) => void, reject })
      this.hold(this.#calls, true)
    })
  }

  /** Sets the function that Rust's questions go to. */
  answerWith(answer: (question: never) => Promise<unknown>): void {
    this.#answer = answer
  }

  listen(listener: ChannelListener): number {
    this.#channels.set(++this.#lastId, listener)
    return this.#lastId
  }

  unlisten(channel: number): void {
    this.#channels.delete(channel)
  }

  /** The process stays alive while any holder has work pending. */
  hold(holder: object, isPending: boolean): void {
    if (isPending) this.#holders.add(holder)
    else this.#holders.delete(holder)
    if (this.#holders.size > 0) this.#keepAlive.ref()
    else this.#keepAlive.unref()
  }

  // Node would run the bell again and again, ahead of timers and I/O, for as long as events kept coming.
  #scheduleTurn(): void {
    if (this.#isTurnScheduled) return
    this.#isTurnScheduled = true
    setImmediate(() => {
      this.#isTurnScheduled = false
      this.drain(ROWS_PER_TURN)
    })
  }

  /** Dispatches events until they have settled `maxRows` rows. The rest wait for the next turn of the event loop. */
  drain(maxRows = Infinity): void {
    for (const text of this.native.takeEvents(this.wantsFailedRows)) this.#events.push(JSON.parse(text))
    for (let rows = 0; rows < maxRows && this.#events.length > 0; ) {
      const event = this.#events.shift() as Event
      if (event.type === 'channel') rows += rowsIn(event.notice)
      this.#dispatch(event)
    }
    if (this.#events.length > 0) this.#scheduleTurn()
    this.budget.waiters.check()
  }

  #dispatch(event: Event): void {
    switch (event.type) {
      case 'channel':
        this.#channels.get(event.channel)?.onNotice(event.notice)
        if (event.notice.type === 'stopped') this.unlisten(event.channel)
        break
      case 'question':
        this.#answer(event.question)
          .then(
            (value) => ({ value }),
            (error: Error | undefined) => ({ thrown: String(error?.message ?? error) }),
          )
          .then((reply) => this.call({ call: 'reply', id: event.id, ...reply }))
          // Only a closed channel refuses a reply.
          .catch(() => {})
        break
      case 'log':
        log(event.record.level, event.record.message, { ...this.logFields, ...event.record.fields })
        break
      case 'answer': {
        const call = this.#calls.get(event.call)
        this.#calls.delete(event.call)
        this.hold(this.#calls, this.#calls.size > 0)
        if (event.error) call?.reject(failureFrom(event.error))
        else call?.resolve(event.value)
      }
    }
  }

  /** Ends every task in Rust. Channels must have stopped first, so that their rows have been reported. */
  release(): void {
    this.#isReleased = true
    this.native.release()
    this.drain()
    for (const call of this.#calls.values()) call.reject(closedClient())
    this.#calls.clear()
    clearInterval(this.#keepAlive)
  }
}

function rowsIn(notice: Notice): number {
  const range = notice.type === 'report' ? notice.report : notice.type === 'spooled' ? notice.range : undefined
  return range ? range.end - range.start : 0
}

export function closedClient(): Error {
  return failure('ClosedClientError', 'The client is closed. Create a new one.')
}

// Rust's strings cannot hold a lone surrogate.
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === 'string' ? Buffer.from(value).toString() : value
}
