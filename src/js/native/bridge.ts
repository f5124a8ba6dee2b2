import { detached } from '../context'
import { failureFrom } from '../errors'
import { type LogRecord, log, warnOfUnknownLogTarget } from '../log'
import { clearInterval, setInterval } from '../timers'
import { type WaitOptions, within } from '../wait'
import { addon, type NativeConnection } from './addon'
import { type RequestEvent, requestChannel } from './diagnostics'
import { EventQueue, type Slices } from './event-queue'
import type { Answer, Calls, NativeEvent, NativeOptions, Queries } from './messages'

type EventOf<Type> = Extract<NativeEvent, { type: Type }>
export type ChannelEvent = Extract<NativeEvent, { channel: number }>

type Listener = (event: ChannelEvent) => Slices

/** Pending work either keeps the process alive, or only keeps the connection from being collected. */
export type Hold = 'process' | 'connection' | 'nothing'

/** It is made out here, so that it holds the queue only weakly and a connection that is dropped can be collected. */
function wakerOf(events: WeakRef<EventQueue>): () => void {
  return () => events.deref()?.scheduleTurn()
}

/** One connection's way into Rust: requests go down, and events come back in batches. */
export class Bridge {
  readonly native: NativeConnection
  readonly logFields: LogRecord['fields']
  readonly events = new EventQueue({
    take: () => {
      this.followSubscribers()
      return this.native.takeEvents()
    },
    dispatch: (event) => this.#dispatch(event),
    afterEvents: () => this.afterEvents?.(),
  })
  /** It is called after each batch of events. Rust sends one whenever rows leave its memory or its disk. */
  afterEvents: (() => void) | undefined
  /** What to do with the events that are about no running channel. */
  readonly on: { [Type in 'adopted' | 'lost' | 'upload']?: (event: EventOf<Type>) => void } = {}

  readonly #calls = new Map<number, (answer: Answer) => void>()
  readonly #channels = new Map<number, Listener>()
  readonly #holders = { process: new Set<object>(), connection: new Set<object>() }
  #keepAlive: NodeJS.Timeout | undefined
  #isTraced = false
  #lastCall = 0
  #isReleased = false

  constructor(options: NativeOptions) {
    this.native = detached(() => new (addon().NativeConnection)(toJson(options), wakerOf(new WeakRef(this.events))))
    this.logFields = { client: options.name }
    warnOfUnknownLogTarget()
    this.followSubscribers()
  }

  query<Name extends keyof Queries>(name: Name, request: Queries[Name]['request']): Queries[Name]['answer'] {
    return unwrap(JSON.parse(this.native.query(name, toJson(request))))
  }

  async call<Name extends keyof Calls>(name: Name, request: Calls[Name]['request']): Promise<Calls[Name]['answer']> {
    return this.#start(name, request).answer
  }

  /**
   * Like `call`, but when the wait ends, the call is dropped where it stands. If it had succeeded by then, its answer
   * goes to `undo`.
   */
  async callWithin<Name extends keyof Calls>(
    name: Name,
    request: Calls[Name]['request'],
    { wait, timedOut }: { wait: WaitOptions; timedOut: () => Error },
    undo: (answer: Calls[Name]['answer']) => void,
  ): Promise<Calls[Name]['answer']> {
    wait.signal?.throwIfAborted()
    const { id, answer } = this.#start(name, request)
    await within(answer, wait, timedOut).catch((error) => {
      this.query('CancelCall', { call: id })
      answer.then(undo, () => {})
      throw error
    })
    return answer
  }

  #start<Name extends keyof Calls>(name: Name, request: Calls[Name]['request']) {
    if (this.#isReleased) throw closedClient()
    const id = ++this.#lastCall
    this.native.call(id, name, toJson(request))
    const answered = this.holdUntil(new Promise<Answer>((resolve) => this.#calls.set(id, resolve)))
    return { id, answer: answered.then(unwrap<Calls[Name]['answer']>) }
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

  /** A timer runs while any holder has work pending. Its callback holds the bridge, and its handle the process. */
  hold(holder: object, hold: Hold): void {
    const { process, connection } = this.#holders
    if (hold === 'process') process.add(holder)
    else process.delete(holder)
    if (hold === 'connection') connection.add(holder)
    else connection.delete(holder)
    if (process.size + connection.size === 0 || this.#isReleased) {
      clearInterval(this.#keepAlive)
      this.#keepAlive = undefined
      return
    }
    this.#keepAlive ??= detached(this.#startKeepAlive)
    if (process.size > 0) this.#keepAlive.ref()
    else this.#keepAlive.unref()
  }

  readonly #startKeepAlive = () => setInterval(() => this, 2 ** 30)

  holdUntil<T>(waiting: Promise<T>): Promise<T> {
    this.hold(waiting, 'process')
    return waiting.finally(() => this.hold(waiting, 'nothing'))
  }

  #dispatch(event: NativeEvent): Slices | undefined {
    if (event.type === 'adopted') this.on.adopted?.(event)
    if ('channel' in event) {
      const listener = this.#channels.get(event.channel)
      if (event.type === 'stopped') this.#channels.delete(event.channel)
      return listener?.(event)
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
  }

  /** Ends every task in Rust. Channels must have stopped first, so that their rows have been reported. */
  release(): void {
    this.#isReleased = true
    this.native.release()
    this.events.drain()
    for (const answer of this.#calls.values()) answer({ error: CLOSED })
    this.#calls.clear()
    this.hold(this, 'nothing')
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
  isRowAtFault: false,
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
