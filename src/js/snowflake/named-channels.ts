import { Share } from '../channel/channel-input'
import { allThenThrow } from '../channel/close'
import { type ErrorCode, failure, kindOf, StreamingIngestError } from '../errors'
import type { ChannelInfo, StatusData } from '../native/messages'
import { readName } from '../tuning'
import { readWait, remaining, within } from '../wait'
import { readOffset, StreamingIngestChannel } from './named-channel'
import { NamedDelivery } from './named-delivery'
import { type ChannelStatus, statusFrom } from './status'
import type { Table } from './table'

/** For `openChannel`. */
export interface OpenChannelOptions {
  /** Case-insensitive, and the same across restarts. Only one writer may use a name at a time. */
  name: string
  /** Overwrites the committed offset. Leave it out to resume. */
  offsetToken?: string | null
  /**
   * Default `false`, which waits up to two minutes for an earlier writer's rows to commit. With `true`, the channel is
   * taken at once and Snowflake discards those rows. Use it when your source has moved the partition to this process.
   */
  takeOver?: boolean
  /**
   * Gives up after this many milliseconds, with `HttpRetriesExhaustedError`. By default only `retryTimeoutMs` limits
   * the open. A request that had already left may still take the channel from its earlier writer.
   */
  timeoutMs?: number
  /** An abort gives up in the same way, and rejects with the signal's reason. */
  signal?: AbortSignal
}

/** What `openChannel` gives. */
export interface OpenChannelResult<Row extends object = object> {
  /** The open channel. */
  channel: StreamingIngestChannel<Row>
  /** Resume your source after `status.latestCommittedOffsetToken`. */
  status: ChannelStatus
}

interface OpenChannel {
  readonly delivery: NamedDelivery
  /** As the service spells it. */
  readonly reportedName: string
  lastStatus: ChannelStatus
}

/** A table's Named channels. */
export class NamedChannels {
  /** By upper-cased name. */
  readonly #open = new Map<string, OpenChannel>()
  /** Opens and drops of one name take turns, or the service might see them in another order. */
  readonly #turns = new Map<string, Promise<unknown>>()
  readonly #share = new Share()

  constructor(private readonly table: Table) {}

  async open(options: OpenChannelOptions): Promise<OpenChannelResult> {
    const name = readChannelName(options?.name, 'ElasticChannelReservedName')
    const offsetToken = readOffset('offsetToken', options.offsetToken) ?? null
    const takesOver = options.takeOver ?? false
    if (typeof takesOver !== 'boolean') throw failure('InvalidArgument', 'takeOver must be true or false.')
    const wait = readWait(options)
    const [key, { table }, rest] = [name.toUpperCase(), this, remaining(wait)]
    const { bridge } = table.core
    const advice = takesOver ? 'Check the log for retries.' : 'If an earlier writer still has it, pass takeOver: true.'
    const timedOut = () =>
      failure('HttpRetriesExhaustedError', `After ${wait.timeoutMs} ms, the channel ${name} is not open. ${advice}`)
    return this.#inTurn(key, async (earlier) => {
      await within(earlier, wait, timedOut)
      table.core.checkOpen()
      if (this.#open.get(key)?.delivery.isClosed === false) {
        throw failure('ChannelAlreadyExists', `The channel ${name} is open on this client. Use it, or close it first.`)
      }
      const request = { table: table.id, name, offsetToken, takesOver }
      const stop = ([{ id }]: [ChannelInfo, StatusData]) =>
        bridge.query('StopChannel', { channel: id, code: 'ClosedChannelError', message: 'The open was given up.' })
      const [info, data] = await bridge.callWithin('OpenNamed', request, { wait: rest(), timedOut }, stop)
      table.core.checkOpen()
      return this.#register(name, info, data)
    })
  }

  #register(name: string, info: ChannelInfo, data: StatusData): OpenChannelResult {
    const [key, { table }, status] = [name.toUpperCase(), this, statusFrom(data)]
    const settings = {
      channel: info,
      rules: table.rules,
      logFields: { ...table.logFields, channel: name },
      share: this.#share,
    }
    const delivery = new NamedDelivery(table.core, settings, status.latestCommittedOffsetToken)
    const open = { delivery, reportedName: data.channelName ?? name, lastStatus: { ...status } }
    this.#forget(key)
    this.#open.set(key, open)
    table.core.deliveries.add(delivery)
    const channel = new StreamingIngestChannel(name, table, delivery, {
      status: () => this.#status(open.reportedName),
      release: (closed, drop) => {
        const forgotten = closed.finally(() => this.#open.get(key) === open && this.#forget(key))
        const dropIfAsked = () => (drop && !delivery.hasFailed ? this.#dropNow(name) : undefined)
        return allThenThrow([
          forgotten,
          this.#inTurn(key, (earlier) => earlier.then(() => forgotten).then(dropIfAsked)),
        ])
      },
    })
    return { channel, status }
  }

  drop(given: string): Promise<void> {
    const name = readChannelName(given, 'CannotDropElasticChannel')
    const key = name.toUpperCase()
    return this.#inTurn(key, async (earlier) => {
      await earlier
      // This client's own writer stops first, so that it does not reopen the channel.
      await this.#open.get(key)?.delivery.stop('ClosedChannelError', 'The channel was dropped. Open it again.')
      this.#forget(key)
      await this.#dropNow(name)
    })
  }

  #forget(key: string): void {
    const open = this.#open.get(key)
    if (open) this.table.core.deliveries.delete(open.delivery)
    this.#open.delete(key)
  }

  async #dropNow(name: string): Promise<void> {
    await this.table.core.bridge.call('DropNamed', { table: this.table.id, name })
  }

  /** In the order of `names`. */
  async statuses(names: readonly string[]): Promise<[string, ChannelStatus | undefined][]> {
    if (!Array.isArray(names)) throw failure('InvalidArgument', `names must be an array, not ${kindOf(names)}.`)
    // The status call is case-sensitive, though channel names are not, and the service reports them in upper case.
    const spellings = (name: string) => {
      const key = readName('A channel name', name, 'InvalidArgument').toUpperCase()
      const reported = this.#open.get(key)?.reportedName
      return reported ? [reported] : [name, key]
    }
    const asked = names.map((name) => ({ name, spellings: spellings(name) }))
    const found = await this.#fetch(asked.flatMap(({ spellings }) => spellings))
    return asked.map(({ name, spellings }) => [name, spellings.map((each) => found.get(each)).find(Boolean)])
  }

  async #status(reportedName: string): Promise<ChannelStatus> {
    const status = (await this.#fetch([reportedName])).get(reportedName)
    if (status) return status
    throw failure('ChannelNotFound', `Snowflake has no channel ${reportedName}. It may have been dropped.`)
  }

  async #fetch(given: string[]): Promise<Map<string, ChannelStatus>> {
    const names = [...new Set(given)]
    const own = names.flatMap((name) => this.#open.get(name.toUpperCase()) ?? []).filter((it) => !it.delivery.isClosed)
    const request = { table: this.table.id, names, open: own.map(({ reportedName }) => reportedName) }
    try {
      const answer = await this.table.core.bridge.call('GetStatuses', request)
      const found = new Map(answer.map(([name, status]) => [name, statusFrom(status)]))
      for (const open of own) open.lastStatus = { ...(found.get(open.reportedName) ?? open.lastStatus) }
      return found
    } catch (error) {
      // A failover outlasts the patience of a status call, and the channels are riding it out.
      const isOutage = error instanceof StreamingIngestError && error.errorCode === 'HttpRetriesExhaustedError'
      if (!isOutage || own.length < names.length || !own.every(({ delivery }) => delivery.isRecovering)) throw error
      const lastKnown = ({ lastStatus, delivery }: OpenChannel) => ({
        ...lastStatus,
        latestCommittedOffsetToken: delivery.committedOffset,
      })
      return new Map(own.map((open) => [open.reportedName, lastKnown(open)]))
    }
  }

  /** `work` waits for the earlier turns itself, so that it can give up. Its own turn does not end before theirs. */
  #inTurn<T>(key: string, work: (earlier: Promise<unknown>) => Promise<T>): Promise<T> {
    const earlier = this.#turns.get(key) ?? Promise.resolve()
    const result = work(earlier)
    const turn: Promise<unknown> = Promise.allSettled([earlier, result]).then(
      () => this.#turns.get(key) === turn && this.#turns.delete(key),
    )
    this.#turns.set(key, turn)
    return result
  }
}

function readChannelName(given: unknown, reservedCode: ErrorCode): string {
  const name = readName('The channel name', given, 'InvalidArgument')
  if (name.toUpperCase() !== 'ELASTIC') return name
  throw failure(
    reservedCode,
    'ELASTIC names the Elastic channel, which is neither opened nor dropped. Use another name.',
  )
}
