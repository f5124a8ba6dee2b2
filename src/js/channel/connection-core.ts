import { type ErrorCode, type ErrorData, failure, failureFrom, StreamingIngestError } from '../errors'
import { type Health, healthFrom } from '../health'
import { log } from '../log'
import { type Stats, serveMetricsIfEnabled } from '../metrics'
import { Bridge, closedClient } from '../native/bridge'
import { describeNetwork } from '../native/environment'
import type { Tuning } from '../tuning'
import { remaining, type WaitOptions, within } from '../wait'
import { Intake } from './intake'
import type { DeliveryOwner, NativeDelivery, StopCode } from './native-delivery'
import { Tracker } from './tracker'

export interface CoreOptions {
  name: string
  tuning: Tuning
  hasManyTables?: boolean
  /** A file channel's directory. */
  filesDir?: string
}

/** How the owner's `close` names itself in errors. */
export interface Closing {
  reasonFor(delivery: NativeDelivery): ErrorData
  pendingCode: StopCode
  timeoutCode: ErrorCode
}

/** What a connection, a client and a standalone channel have in common: one bridge, and the channels on it. */
export class ConnectionCore implements DeliveryOwner {
  readonly bridge: Bridge
  readonly intake: Intake
  readonly disk: DeliveryOwner['disk']
  readonly deliveries = new Set<NativeDelivery>()
  /** It hears of losses that belong to no one table. */
  readonly #tracker: Tracker
  #closing: Promise<void> | undefined

  constructor({ name, tuning, hasManyTables = false, filesDir }: CoreOptions) {
    const dir = filesDir ?? tuning.spool?.dir
    this.bridge = new Bridge({ name, tuning, hasManyTables, network: describeNetwork() })
    this.intake = new Intake(this.bridge, tuning)
    this.disk = dir === undefined ? undefined : { dir, isSpool: filesDir === undefined }
    this.#tracker = new Tracker(this.bridge.logFields)
    this.bridge.on.lost = ({ error, rows }) => {
      const [sole] = hasManyTables ? [] : this.deliveries
      ;(sole?.tracker ?? this.#tracker).reportUnhandled(failureFrom(error), rows)
    }
  }

  /** Gives `build` a new core, and frees it if that fails. */
  static async open<T>(options: CoreOptions, build: (core: ConnectionCore) => Promise<T>): Promise<T> {
    const core = new ConnectionCore(options)
    try {
      const [built] = await Promise.all([build(core), serveMetricsIfEnabled()])
      core.bridge.events.drain()
      return built
    } catch (error) {
      await core.#release()
      throw error
    }
  }

  get isClosed(): boolean {
    return this.#closing !== undefined
  }

  checkOpen(): void {
    if (this.isClosed) throw closedClient()
  }

  /** A file channel's directory has one owner, which adopted everything when it was created. */
  adopt(): Promise<void> | undefined {
    return this.disk?.isSpool ? this.bridge.call('Adopt', {}).then(() => {}) : undefined
  }

  flush(): void {
    this.checkOpen()
    for (const delivery of this.deliveries) delivery.flush()
  }

  async waitForFlush(wait: WaitOptions): Promise<void> {
    this.flush()
    const ends = new Map(Array.from(this.deliveries, (delivery) => [delivery, delivery.tracker.nextRow]))
    const code = 'ClientWaitForFlushTimeout'
    await this.#onEveryChannel(wait, code, (delivery, rest) =>
      delivery.waitForRows(ends.get(delivery) ?? 0, rest ?? wait, code, wait),
    )
  }

  /** Later calls wait for the first, and then resolve. `readWait` gives the wait for pending rows, or none. */
  async close(readWait: () => WaitOptions | undefined, closing: Closing): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {})
    this.#closing = this.#shutDown(readWait(), closing)
    await this.#closing
  }

  getStats(): Stats {
    this.intake.handOverAll()
    return this.bridge.query('GetStats', {})
  }

  health(): Health {
    this.intake.handOverAll()
    return healthFrom(this.bridge.query('GetHealth', {}))
  }

  /** Runs `work` on every channel, and throws one failure: a loss before a timeout. Other losses wait for the next flush. */
  async #onEveryChannel(
    wait: WaitOptions | undefined,
    timeoutCode: ErrorCode,
    work: (delivery: NativeDelivery, rest: WaitOptions | undefined) => Promise<void>,
  ): Promise<void> {
    const failures: { tracker: Tracker; error: unknown }[] = []
    const attempt = (tracker: Tracker, working: Promise<void>) =>
      working.catch((error) => failures.push({ tracker, error }))
    const [adoption, rest] = [wait && this.adopt(), wait && remaining(wait)]
    if (wait && adoption) {
      const timedOut = () =>
        failure(timeoutCode, `After ${wait.timeoutMs} ms, the spool is still being read.`, { outcome: 'spooled' })
      await attempt(new Tracker({}), within(adoption, wait, timedOut))
    }
    await Promise.all(Array.from(this.deliveries, (delivery) => attempt(delivery.tracker, work(delivery, rest?.()))))
    await attempt(
      this.#tracker,
      this.#tracker.flushing(async () => {}),
    )

    const isLoss = (error: unknown) =>
      error instanceof StreamingIngestError && error.httpStatusCode !== 408 && error.outcome !== 'spooled'
    const losses = failures.filter(({ error }) => isLoss(error))
    for (const { tracker, error } of losses.slice(1)) tracker.keepForFlush(error as StreamingIngestError)
    const first = losses[0] ?? failures[0]
    if (first) throw first.error
  }

  async #shutDown(wait: WaitOptions | undefined, { reasonFor, pendingCode, timeoutCode }: Closing): Promise<void> {
    for (const delivery of this.deliveries) delivery.refuseAppends(reasonFor(delivery))
    try {
      await this.#onEveryChannel(wait, timeoutCode, (delivery, rest) =>
        delivery.close(pendingCode, rest, timeoutCode, wait),
      )
    } finally {
      const left = Array.from(this.deliveries, (delivery) => delivery.leftOnDisk).find(Boolean)
      if (left) log('warn', left.message, this.bridge.logFields)
      await this.#release()
    }
  }

  async #release(): Promise<void> {
    if (this.disk) await this.bridge.call('CloseSpool', {}).catch(() => {})
    this.bridge.release()
  }
}
