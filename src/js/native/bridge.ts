import { failureFrom } from '../errors'
import { type LogRecord, log } from '../log'
import { clearInterval, setImmediate, setInterval } from '../timers'
import { Waiters } from '../wait'
import { addon, type NativeConnection } from './addon'
import { type RequestEvent, requestChannel } from './diagnostics'
import type { Answer, Calls, NativeEvent, NativeOptions, Queries } from './messages'

type EventOf<Type> = Extract<NativeEvent, { type: Type }>
export type ChannelEvent = Extract<NativeEvent, { channel: number }>

/** It gives the number of rows that the event settled. */
type Listener = (event: ChannelEvent) => number

/** Each settled promise runs the caller's code, which often appends again, so a backlog is worked off in slices. */
const ROWS_PER_TURN = 4096

/** One connection's way into Rust: requests go down, and events come back in batches. */
export class Bridge {
  readonly native: NativeConnection
  readonly logFields: LogRecord['fields']
  /** These are checked after each batch of events. Rust sends one whenever rows leave its memory or its disk. */
  readonly afterEvents = new Waiters()
  /** What to do with the events that are about no running channel. */
  readonly on: { [Type in 'adopted' | 'lost' | 'upload']?: (event: EventOf<Type>) => void } = {}

  readonly #calls = new Map<number, (answer: Answer) => void>()
  readonly #channels = new Map<number, Listener>()
  readonly #holders = new Set<object>()
  readonly #keepAlive = setInterval(() => {}, 2 ** 30).unref()
  #events: string[] = []
  #nextEvent = 0
  #isTurnScheduled = false
  #isTraced = false
  #lastCall = 0
  #isReleased = false

  constructor(options: NativeOptions) {
    this.native = new (addon().NativeConnection)(toJson(options), () => this.#scheduleTurn())
    this.logFields = { client: options.name }
    this.followSubscribers()
  }

  query<Name extends keyof Queries>(name: Name, request: Queries[Name]['request']): Queries[Name]['answer'] {
    return unwrap(JSON.parse(this.native.query(name, toJson(request))))
  }

  async call<Name extends keyof Calls>(name: Name, request: Calls[Name]['request']): Promise<Calls[Name]['answer']> {
    if (this.#isReleased) throw closedClient()
    const id = ++this.#lastCall
    this.native.call(id, name, toJson(request))
    return unwrap(await this.holdUntil(new Promise<Answer>((resolve) => this.#calls.set(id, resolve))))
  }

  listen(channel: number, listener: Listener): void {
    this.#channels.set(channel, listener)
  }

  /** Rust describes requests only while the diagnostics channel has a subscriber. */
  followSubscribers(): void {
    if (requestChannel.hasSubscribers === this.#isTraced) return
    this.#isTraced = !this.#isTraced
    this.native.traceRequests(this.#isTraced)
  }

  /** The process stays alive while any holder has work pending. */
  hold(holder: object, isPending: boolean): void {
    if (isPending) this.#holders.add(holder)
    else this.#holders.delete(holder)
    if (this.#holders.size > 0) this.#keepAlive.ref()
    else this.#keepAlive.unref()
  }

  holdUntil<T>(waiting: Promise<T>): Promise<T> {
    this.hold(waiting, true)
    return waiting.finally(() => this.hold(waiting, false))
  }

  // Node would run the callback again and again, ahead of timers and I/O, for as long as events kept coming.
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
    this.followSubscribers()
    this.#events = this.#events.slice(this.#nextEvent).concat(this.native.takeEvents())
    this.#nextEvent = 0
    for (let rows = 0; rows < maxRows && this.#nextEvent < this.#events.length; ) {
      rows += this.#dispatch(JSON.parse(this.#events[this.#nextEvent++] as string))
    }
    if (this.#nextEvent < this.#events.length) this.#scheduleTurn()
    this.afterEvents.check()
  }

  #dispatch(event: NativeEvent): number {
    if (event.type === 'adopted') this.on.adopted?.(event)
    if ('channel' in event) {
      const listener = this.#channels.get(event.channel)
      if (event.type === 'stopped') this.#channels.delete(event.channel)
      return listener?.(event) ?? 0
    }
    if (event.type === 'lost') this.on.lost?.(event)
    if (event.type === 'upload') this.on.upload?.(event)
    if (event.type === 'request') requestChannel.publish(event.request satisfies RequestEvent)
    if (event.type === 'log')
      log(event.record.level, event.record.message, { ...this.logFields, ...event.record.fields })
    if (event.type === 'answer') {
      this.#calls.get(event.call)?.(event.answer)
      this.#calls.delete(event.call)
    }
    return 0
  }

  /** Ends every task in Rust. Channels must have stopped first, so that their rows have been reported. */
  release(): void {
    this.#isReleased = true
    this.native.release()
    this.drain()
    for (const answer of this.#calls.values()) answer({ error: CLOSED })
    this.#calls.clear()
    clearInterval(this.#keepAlive)
  }
}

const CLOSED = {
  code: 'ClosedClientError',
  message: 'The client is closed. Create a new one.',
  serverCode: null,
  serverMessage: null,
  requestId: null,
  httpStatus: null,
  outcome: null,
} as const

export const closedClient = (): Error => failureFrom(CLOSED)

function unwrap<T>(answer: Answer): T {
  if ('error' in answer) throw failureFrom(answer.error)
  return answer.value as T
}

/** Rust's strings cannot hold a lone surrogate. */
function toJson(value: unknown): string {
  return JSON.stringify(value, (_key, item) => (typeof item === 'string' ? Buffer.from(item).toString() : item))
}
