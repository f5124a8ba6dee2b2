import { allThenThrow, type CloseOptions, readClose } from '../channel/close'
import { checkRows, type Delivery, type Encode, manyRows, type OwnLeg, oneJson } from '../channel/delivery'
import type { Listener, Tally } from '../channel/ledger'
import { keptForFanOut, Tracker, type Until } from '../channel/tracker'
import { ChunkWriter } from '../encode/writer'
import { failure, type Outcomes, refusal, StreamingIngestError, thrownFrom, withOutcome } from '../errors'
import { addon } from '../native/addon'
import { remaining, Waiters, type WaitOptions } from '../wait'
import { Join, type JoinOwner, type LegPart } from './join'
import { asLegError, fanOutError, type NamedLeg, readRoute, refusalByAll } from './legs'

/** The rows of an append that go to one leg. */
interface Share<T> {
  leg: NamedLeg
  input: T
  /** A nested fan-out that had to be looked into, with its own shares. `route` must not be asked for them again. */
  nested?: { fanOut: FanOutDelivery; shares: Share<T>[] }
}

/** Gives each append to several legs. Its tracker is the same as every other channel's. */
export class FanOutDelivery implements Delivery, JoinOwner {
  readonly tracker = new Tracker({ client: 'fanOut' })
  /** A leg without a spool makes its rows safe by acknowledging them. */
  readonly hasSpool = true
  readonly #all: NamedLeg[]
  readonly #waiters = new Waiters()
  /** For each flush under way: where it ends, and how many appends before that are pending. */
  readonly #flushes = new Set<{ end: number; pending: number }>()
  #pendingAppends = 0
  #closing: Promise<void> | undefined

  constructor(
    private readonly legs: ReadonlyMap<string, NamedLeg>,
    private readonly route: ((row: unknown) => unknown) | undefined,
  ) {
    this.#all = [...legs.values()]
  }

  get isClosed(): boolean {
    return this.#closing !== undefined
  }

  get closeTimeoutMs(): number | undefined {
    return Math.max(...this.#all.map(({ delivery }) => delivery?.closeTimeoutMs ?? 0)) || undefined
  }

  get ownLegs(): OwnLeg[] {
    return this.#all.flatMap(({ own, delivery }) => own ?? delivery?.ownLegs ?? [])
  }

  checkOpen(): void {
    if (this.#closing) throw refusal('ClosedChannelError', 'The fan-out is closed. Create a new one.')
  }

  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until, planned?: Share<T>[]): void {
    // With nobody to tell of the acknowledgement, a leg's spool can take over and free the memory.
    const legsUntil = listener === undefined && token == null ? 'written' : until
    this.#offer(encode, input, planned, listener, token, ({ leg, input, nested }, part) => {
      if (nested) nested.fanOut.append(encode, input, part, undefined, legsUntil, nested.shares)
      else leg.append(encode, input, part, legsUntil)
    })
  }

  appendWhenRoom<T>(
    encode: Encode<T>,
    row: T,
    tally: Tally,
    signal: AbortSignal | undefined,
    planned?: Share<T>[],
  ): Promise<void> | undefined {
    const waits: Promise<void>[] = []
    this.#offer(encode, row, planned, tally, undefined, ({ leg, nested }, part) => {
      const waiting = nested
        ? nested.fanOut.appendWhenRoom(encode, row, part, signal, nested.shares)
        : leg.appendWhenRoom(encode, row, part, signal)
      if (waiting) waits.push(waiting.catch((error) => part.end(notTaken(error))))
    })
    return waits.length > 0 ? Promise.all(waits).then(() => {}) : undefined
  }

  resendWhenRoom<T>(
    encode: Encode<T>,
    row: T,
    tally: Tally,
    signal: AbortSignal,
    outcomes: Outcomes,
  ): Promise<void> | undefined {
    return this.appendWhenRoom(encode, row, tally, signal, this.#failedShares(row, outcomes))
  }

  #failedShares<T>(input: T, outcomes: Outcomes): Share<T>[] {
    return this.#all.flatMap((leg) => {
      const [error, fanOut] = [outcomes[leg.name], leg.delivery]
      if (!error) return []
      const isNested = error.legs && fanOut instanceof FanOutDelivery
      return { leg, input, nested: isNested ? { fanOut, shares: fanOut.#failedShares(input, error.legs) } : undefined }
    })
  }

  #offer<T>(
    encode: Encode<T>,
    input: T,
    planned: Share<T>[] | undefined,
    listener: Listener,
    token: unknown,
    give: (share: Share<T>, part: LegPart) => void,
  ) {
    this.checkOpen()
    const { tracker } = this
    const rowsIn = (rows: T) => (encode === manyRows ? (rows as unknown[]).length : 1)
    const { shares, text } = this.#prepare(encode, input, planned, token != null && tracker.onError !== undefined)
    const isTally = typeof listener === 'object'
    const tokenBytes = tracker.tokenSizes.measure(token) + (isTally ? (listener.tokenBytes ?? 0) : 0)
    const keptBytes = (text ?? []).reduce(
      (sum, row) => sum + 2 * row.length + 32,
      isTally ? listener.bytes : listener ? 192 : 0,
    )
    const isAwaited = isTally ? listener.isAwaited : listener !== undefined || (token != null && tracker.hasHandler)
    const join = new Join(rowsIn(input), isAwaited, keptBytes, tokenBytes, text, listener, token != null, this)
    for (const share of shares) {
      const part = join.addPart(share.leg.name, rowsIn(share.input))
      try {
        give(share, part)
      } catch (error) {
        part.end(asLegError(error))
      }
    }
    const refusals = join.parts.filter((part) => part.error)
    if (shares.length > 0 && refusals.length === shares.length) {
      tracker.tokenSizes.discard()
      throw refusalByAll(outcomesOf(join))
    }
    tracker.tokenSizes.keep(tracker.nextRow)
    join.start = tracker.nextRow
    tracker.add(join.rows, listener, token, 'settled')
    this.#pendingAppends++
    for (const part of refusals) this.#keepOnLeg(join, part, true)
    // A handler never runs within the append that it is about.
    if (shares.length === 0) Promise.resolve().then(() => join.endPart())
    else join.endPart()
  }

  /** It throws for a bad row before any leg has been given anything. */
  #prepare<T>(encode: Encode<T>, input: T, planned: Share<T>[] | undefined, wantsText: boolean) {
    try {
      const shares = planned ?? this.#sharesOf(encode, input)
      if (!planned && shares.length > 1) this.#check(encode, shares)
      // The rows are captured during the call, and by the time a leg fails they may have changed.
      return { shares, text: wantsText ? render(encode, input) : undefined }
    } catch (error) {
      throw thrownFrom(this.#offer, error)
    }
  }

  /** A declared table refuses rows that the other legs would take. */
  #check<T>(encode: Encode<T>, shares: Share<T>[]): void {
    for (const share of shares) {
      const { delivery } = share.leg
      if (delivery?.schema) checkRows(encode, share.input, delivery.schema)
      if (delivery instanceof FanOutDelivery && delivery.#hasDeclaredLeg) {
        share.nested = { fanOut: delivery, shares: delivery.#sharesOf(encode, share.input) }
        this.#check(encode, share.nested.shares)
      }
    }
  }

  get #hasDeclaredLeg(): boolean {
    return this.#all.some(({ delivery }) =>
      delivery instanceof FanOutDelivery ? delivery.#hasDeclaredLeg : delivery?.schema,
    )
  }

  #sharesOf<T>(encode: Encode<T>, input: T): Share<T>[] {
    const { route, legs } = this
    if (!route) return this.#all.map((leg) => ({ leg, input }))
    if (encode !== manyRows) {
      const row = encode === oneJson ? JSON.parse(render(encode, input).join()) : input
      return readRoute(route, row, legs).map((leg) => ({ leg, input }))
    }
    // Otherwise one leg could take its share before another meets a bad row.
    checkRows(encode, input)
    const shares = new Map<NamedLeg, unknown[]>()
    for (const row of input as unknown[]) {
      for (const leg of readRoute(route, row, legs)) if (!shares.get(leg)?.push(row)) shares.set(leg, [row])
    }
    return Array.from(shares, ([leg, rows]) => ({ leg, input: rows as T }))
  }

  isHandled({ listener, hasToken }: Join): boolean {
    if (typeof listener === 'object') return listener.isHandled ?? false
    return listener !== undefined || (hasToken && this.tracker.onError !== undefined)
  }

  onPartFailed(join: Join, part: LegPart): void {
    this.#keepOnLeg(join, part, false)
  }

  /** A program may flush or close only the leg, and must hear of the failure then, even if other legs are slower. */
  #keepOnLeg(join: Join, { leg, error }: LegPart, isRefusal: boolean): void {
    if (!error || error.outcome === 'spooled' || this.isHandled(join)) return
    for (const { tracker } of this.#channelsBehind(leg, error, isRefusal)) {
      if (tracker.unreported) continue
      const kept = fanOutError({ [leg]: error }, join.parts.length > 1)
      keptForFanOut.add(kept)
      tracker.keepForFlush(kept)
    }
  }

  /** A nested fan-out that took the append has told its own legs. */
  #channelsBehind(leg: string, error: StreamingIngestError, isRefusal: boolean): Delivery[] {
    const delivery = this.legs.get(leg)?.delivery
    // Rows that failed because their leg was closed were given up on purpose.
    if (!delivery || error.errorCode.startsWith('Closed')) return []
    if (!(delivery instanceof FanOutDelivery)) return [delivery]
    const inner = !isRefusal ? [] : error.legs ? Object.keys(error.legs) : [...delivery.legs.keys()]
    return inner.flatMap((name) => delivery.#channelsBehind(name, error.legs?.[name] ?? error, true))
  }

  onEnd(join: Join): void {
    const { start, rows, requestId, retryCount, text } = join
    const error = join.parts.some((part) => part.error) ? fanOutError(outcomesOf(join)) : undefined
    const unhandled = this.tracker.settle({ start, end: start + rows, error, requestId, retryCount, rows: text })
    if (error && unhandled > 0 && error.outcome !== 'spooled') this.tracker.reportUnhandled(error, unhandled)
    this.#pendingAppends--
    for (const flush of this.#flushes) if (start < flush.end && --flush.pending === 0) this.#waiters.check()
  }

  flush(): void {
    for (const { channel } of this.#all) if (!isClosed(channel)) channel.initiateFlush()
  }

  waitForFlush(wait: WaitOptions): Promise<void> {
    return this.#finish(wait, async ({ channel }) => channel.waitForFlush(wait))
  }

  /** It resolves once some leg has room, which is when an append no longer throws. */
  async waitForCapacity({ timeoutMs, signal }: WaitOptions): Promise<void> {
    this.checkOpen()
    const ended = new AbortController()
    const options = { timeoutMs, signal: signal ? AbortSignal.any([signal, ended.signal]) : ended.signal }
    await Promise.any(this.#all.map(({ channel }) => channel.waitForCapacity(options)))
      .catch((all: AggregateError) => Promise.reject(all.errors[0]))
      .finally(() => ended.abort())
  }

  async close(options: CloseOptions | undefined): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {})
    const wait = readClose(options, Infinity)
    this.#closing = this.#finish(wait, async ({ channel }) => {
      if (channel.close) await channel.close(options)
      else if (wait && !isClosed(channel)) await channel.waitForFlush(readClose(options))
    })
    await this.#closing
  }

  /** Without `wait`, appends that a leg still holds are left pending. */
  async #finish(wait: WaitOptions | undefined, finishLeg: (leg: NamedLeg) => Promise<unknown>): Promise<void> {
    const [flush, rest] = [{ end: this.tracker.nextRow, pending: this.#pendingAppends }, wait && remaining(wait)]
    const timedOut = () => failure('ChannelWaitForFlushTimeout', `After ${wait?.timeoutMs} ms, a leg has not answered.`)
    this.#flushes.add(flush)
    // What a leg kept for a fan-out gives way to this one's own error, which names every leg.
    const keptByLegs: unknown[] = []
    const setAside = (error: StreamingIngestError) => {
      if (!keptForFanOut.has(error)) throw error
      keptByLegs.push(error)
    }
    await this.tracker
      .flushing(async () => {
        await allThenThrow(this.#all.map((leg) => finishLeg(leg).catch(setAside)))
        if (rest) await this.#waiters.until(() => flush.pending === 0, rest(), timedOut)
      })
      .finally(() => this.#flushes.delete(flush))
    if (keptByLegs.length > 0) throw keptByLegs[0]
  }
}

const isClosed = (channel: object) => 'isClosed' in channel && channel.isClosed === true

/** The wait for room ended before the leg had taken the row. */
function notTaken(cause: unknown): StreamingIngestError {
  if (cause instanceof StreamingIngestError) return withOutcome(cause, 'not-stored')
  return refusal('ReceiverSaturated', 'Its buffer was full, and the wait for room was aborted.', cause)
}

function outcomesOf({ parts }: Join): Outcomes {
  return Object.fromEntries(parts.map(({ leg, error }) => [leg, error ?? null]))
}

function render<T>(encode: Encode<T>, input: T): string[] {
  const writer = new ChunkWriter()
  encode(writer, input, Infinity)
  return addon()
    .render(...writer.chunk)
    .split('\n')
    .slice(0, -1)
}
