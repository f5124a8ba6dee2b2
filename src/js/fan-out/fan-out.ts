import type { Writable } from 'node:stream'
import { setImmediate } from 'node:timers'
import { ChunkWriter } from '../encode/writer'
import { failure, isSaturated, refusal, type StreamingIngestError } from '../errors'
import { addon } from '../native/addon'
import { allThenThrow, type CloseOptions, readClose } from '../pipeline/close'
import { appendAll, createWriteStream, type FeedTarget } from '../pipeline/feed'
import { readRows } from '../pipeline/intake'
import { type ErrorDetail, Receipt, Reporter, type SuccessDetail } from '../pipeline/reporter'
import { UnorderedChannel } from '../pipeline/unordered-channel'
import { readWait, type Wait, Waiters } from '../wait'
import { errorOfLegs, type Leg, type Outcomes, readLegs, readRoute, refusalByAll } from './legs'

/** For `fanOut`. */
export interface FanOutOptions<Row, Name extends string = string> {
  /** The legs that a row goes to. By default, all. An empty array drops the row on purpose. */
  route?: (row: Row) => readonly Name[]
}

/** Writes each row to several channels. One leg's outage or full buffer never stops delivery to another. */
export function fanOut<Row extends object = object, Name extends string = string>(
  legs: Record<Name, Leg<Row>>,
  options?: FanOutOptions<Row, NoInfer<Name>>,
): FanOutChannel<Row> {
  const route = options?.route ?? undefined
  if (route !== undefined && typeof route !== 'function') throw failure('ConfigError', 'route must be a function.')
  return new FanOutChannel(readLegs(legs), route)
}

type Send<Row extends object> = (leg: Leg<Row>, name: string, receipt: Receipt | undefined) => Promise<void>

/**
 * An append succeeds when all of its legs acknowledge. Otherwise it fails with a `FanOutError`, whose `legs` maps each
 * name to `null` or its error. Only a bad row, or a refusal by every leg, throws synchronously.
 */
export class FanOutChannel<Row extends object = object> {
  readonly #legs: Map<string, Leg<Row>>
  readonly #route: FanOutOptions<Row>['route']
  readonly #reporter = new Reporter({ client: 'fanOut' })
  /** Appends are numbered, and a set keeps them in order, so the first is the oldest that is pending. */
  readonly #pending = new Set<number>()
  readonly #waiters = new Waiters()
  /** Failures that nobody has heard of, gathered so that a failed batch is one log record and not one for each row. */
  #unheard: { error: StreamingIngestError; rows: number } | undefined
  #appends = 0
  #closing: Promise<void> | undefined

  /** @internal */
  constructor(legs: Map<string, Leg<Row>>, route: FanOutOptions<Row>['route']) {
    this.#legs = legs
    this.#route = route
  }

  /** True from the moment `close` is called. */
  get isClosed(): boolean {
    return this.#closing !== undefined
  }

  /** A failure that no handler reports is logged, and rejects the next `waitForFlush` or `close`. */
  appendRow(row: Row, appendToken?: unknown): void {
    // With nobody to tell of the acknowledgement, a leg's spool can take over and free the memory.
    const send: Send<Row> =
      appendToken == null ? toSpool(row) : (leg, _, receipt) => leg.appendRowWithWait(row, receipt)
    void this.#append(this.#namesFor(row), send, appendToken, () => render([row]), 1)
  }

  /** Like `appendRow`, for several rows under one token. */
  appendRows(rows: readonly Row[], appendToken?: unknown): void {
    void this.#appendRows(rows, appendToken, false)
  }

  /** Resolves once every leg of the row has acknowledged it. */
  appendRowWithWait(row: Row, appendToken?: unknown): Promise<void> {
    const send: Send<Row> = (leg, _, receipt) => leg.appendRowWithWait(row, receipt)
    return this.#append(this.#namesFor(row), send, appendToken, () => render([row]))
  }

  /** Like `appendRowWithWait`, for several rows. Each is routed by itself. */
  appendRowsWithWait(rows: readonly Row[], appendToken?: unknown): Promise<void> {
    return this.#appendRows(rows, appendToken, true)
  }

  /** Like `appendRowWithWait`, for one object that is already JSON. It is parsed only if there is a `route`. */
  appendJsonWithWait(json: string | Uint8Array, appendToken?: unknown): Promise<void> {
    const text = () => renderWith((writer) => writer.writeJson(json))
    const names = this.#namesFor(this.#route && JSON.parse(text().join()))
    return this.#append(names, (leg, _, receipt) => leg.appendJsonWithWait(json, receipt), appendToken, text)
  }

  /** Resolves once the row is safe on every leg: synced to its spool, or acknowledged if it has none. */
  appendRowToSpool(row: Row): Promise<void> {
    return this.#append(this.#namesFor(row), toSpool(row), undefined, () => [])
  }

  /** Appends every row of a source at the pace of the slowest leg, and resolves with their number. */
  appendAll(rows: Iterable<Row> | AsyncIterable<Row>, options?: { signal?: AbortSignal }): Promise<number> {
    return appendAll(this.#feedTarget(), rows, options)
  }

  /** An object-mode stream at the pace of the slowest leg. `'finish'` means acknowledged by all. */
  createWriteStream(): Writable {
    return createWriteStream(this.#feedTarget())
  }

  /** Called once per acknowledged append that had a token. `retryCount` is the highest among its legs. */
  setSuccessHandler(handler: ((detail: SuccessDetail) => void) | null): void {
    this.#reporter.setSuccessHandler(handler)
  }

  /** Called once per failed append that had a token. */
  setErrorHandler(handler: ((detail: ErrorDetail) => void) | null): void {
    this.#reporter.setErrorHandler(handler)
  }

  /** Starts a flush of every leg that is open. */
  initiateFlush(): void {
    this.#checkOpen()
    this.#flushLegs()
  }

  /** Waits for every leg's flush. Rejects with a failure that neither a promise nor a handler has reported. */
  async waitForFlush(wait?: Wait): Promise<void> {
    this.#checkOpen()
    const options = readWait(wait)
    await this.#finish((leg) => leg.waitForFlush(options))
  }

  /** Resolves once some leg has room, which is when an append no longer throws. */
  async waitForCapacity(wait?: Wait): Promise<void> {
    this.#checkOpen()
    const { timeoutMs, signal } = readWait(wait)
    const ended = new AbortController()
    const options = { timeoutMs, signal: signal ? AbortSignal.any([signal, ended.signal]) : ended.signal }
    await Promise.any(Array.from(this.#legs.values(), (leg) => leg.waitForCapacity(options)))
      .catch((all: AggregateError) => Promise.reject(all.errors[0]))
      .finally(() => ended.abort())
  }

  /** Closes every leg that has a `close`, and flushes the others. An Elastic channel's client is still yours to close. */
  async close(options?: CloseOptions): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {})
    const wait = readClose(options)
    const close = async (leg: Leg<Row>) =>
      leg.close ? leg.close(options) : wait && !('isClosed' in leg && leg.isClosed) && leg.waitForFlush(wait)
    this.#closing = this.#finish(close, wait === undefined)
    await this.#closing
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #finish(finishLeg: (leg: Leg<Row>) => Promise<unknown>, leavesRows = false): Promise<void> {
    const end = this.#appends
    return this.#reporter.flushing(async () => {
      await allThenThrow(Array.from(this.#legs.values(), finishLeg))
      if (!leavesRows) await this.#waiters.until(() => (this.#pending.values().next().value ?? end) >= end)
      this.#reportUnheard()
    })
  }

  #flushLegs(): void {
    for (const leg of this.#legs.values()) if (!('isClosed' in leg && leg.isClosed)) leg.initiateFlush()
  }

  #checkOpen(): void {
    if (this.#closing) throw refusal('ClosedChannelError', 'The fan-out is closed. Create a new one.')
  }

  #namesFor(row: Row): string[] {
    this.#checkOpen()
    return this.#route ? readRoute(this.#route, row, this.#legs) : [...this.#legs.keys()]
  }

  #appendRows(given: readonly Row[], token: unknown, hasPromise: boolean): Promise<void> {
    const rows = readRows(given) as Row[]
    // Otherwise one leg could take its share before another meets a bad row.
    if (this.#route) render(rows)
    const shares = new Map<string, Row[]>()
    for (const row of rows) {
      for (const name of this.#namesFor(row)) if (!shares.get(name)?.push(row)) shares.set(name, [row])
    }
    const send: Send<Row> = (leg, name, receipt) => leg.appendRowsWithWait(shares.get(name) ?? [], receipt)
    return this.#append([...shares.keys()], send, token, () => render(rows), hasPromise ? 0 : rows.length)
  }

  /** `rowsWithoutPromise` is above zero if the caller gets no promise. The one given back then never rejects. */
  #append(
    names: string[],
    send: Send<Row>,
    token: unknown,
    text: () => string[],
    rowsWithoutPromise = 0,
  ): Promise<void> {
    const reporter = this.#reporter
    const receipt = token != null && (reporter.onSuccess ?? reporter.onError) ? new Receipt() : undefined
    // The row is captured during the call, and by the time a leg fails it may have changed.
    const rows = receipt && reporter.onError ? text() : []
    const refusals: Outcomes = {}
    const results = names.map((name): [string, Promise<void>] => {
      const leg = this.#legs.get(name) as Leg<Row>
      try {
        return [name, send(leg, name, leg instanceof UnorderedChannel ? receipt : undefined)]
      } catch (error) {
        refusals[name] = error as StreamingIngestError
        return [name, Promise.reject(error)]
      }
    })
    const outcome = errorOfLegs(results)
    if (names.length > 0 && Object.keys(refusals).length === names.length) throw refusalByAll(refusals)

    return this.#track(outcome, (error) => {
      const { requestId, retryCount } = receipt ?? new Receipt()
      const detail = { appendTokens: token == null ? [] : [token], requestId, retryCount }
      if (!error) return reporter.succeeded(detail)
      reporter.failed({ ...detail, error, rows }, 0)
      if (rowsWithoutPromise === 0) throw error
      if (token == null || !reporter.onError) this.#noteUnheard(error, rowsWithoutPromise)
    })
  }

  #noteUnheard(error: StreamingIngestError, rows: number): void {
    if (error.outcome === 'spooled') return
    if (this.#unheard?.error.message !== error.message) this.#reportUnheard()
    if (!this.#unheard) setImmediate(() => this.#reportUnheard())
    this.#unheard ??= { error, rows: 0 }
    this.#unheard.rows += rows
  }

  #reportUnheard(): void {
    const unheard = this.#unheard
    this.#unheard = undefined
    if (unheard) this.#reporter.reportUnheard(unheard.error, unheard.rows)
  }

  #track(outcome: Promise<StreamingIngestError | undefined>, report: (error?: StreamingIngestError) => void) {
    const number = this.#appends++
    this.#pending.add(number)
    return outcome.then((error) => {
      this.#pending.delete(number)
      this.#waiters.check()
      report(error)
    })
  }

  /** A row that a full leg refused is offered again to that leg alone. */
  #feedTarget(): FeedTarget {
    let waiting: string[] | undefined
    let results: [string, Promise<void>][] = []
    const legOf = (name: string) => this.#legs.get(name) as Leg<Row>
    return {
      append: (row, tally) => {
        waiting ??= this.#namesFor(row as Row)
        let saturated: unknown
        waiting = waiting.filter((name) => {
          try {
            const result = legOf(name).appendRowWithWait(row as Row)
            // Nothing else listens to it until the slowest leg has taken the row too.
            result.catch(() => {})
            results.push([name, result])
          } catch (error) {
            if (!isSaturated(error)) throw error
            saturated = error
            return true
          }
          return false
        })
        if (saturated) throw saturated
        void this.#track(errorOfLegs(results), (error) => {
          const heard = { rowsUnheard: 0 }
          tally.settle(error, heard)
          if (error && heard.rowsUnheard > 0) this.#noteUnheard(error, 1)
        })
        ;[waiting, results] = [undefined, []]
      },
      waitForCapacity: (signal) => allThenThrow((waiting ?? []).map((name) => legOf(name).waitForCapacity({ signal }))),
      flush: () => this.#flushLegs(),
    }
  }
}

function toSpool<Row extends object>(row: Row): Send<Row> {
  const hasSpool = (leg: Leg<Row>) => leg instanceof FanOutChannel || (leg instanceof UnorderedChannel && leg.hasSpool)
  return (leg) => (hasSpool(leg) ? leg.appendRowToSpool(row) : leg.appendRowWithWait(row))
}

function render(rows: readonly unknown[]): string[] {
  return renderWith((writer) => {
    for (const [index, row] of rows.entries()) writer.writeRow(row, rows.length > 1 ? index : -1)
  })
}

function renderWith(write: (writer: ChunkWriter) => void): string[] {
  const writer = new ChunkWriter('BASE64')
  write(writer)
  return addon()
    .render(...writer.chunk)
    .split('\n')
    .slice(0, -1)
}
