import { allThenThrow } from '../channel/close'
import { type ErrorCode, failure, kindOf } from '../errors'
import { readName } from '../tuning'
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
}

/** What `openChannel` gives. */
export interface OpenChannelResult<Row extends object = object> {
  channel: StreamingIngestChannel<Row>
  /** Resume your source after `status.latestCommittedOffsetToken`. */
  status: ChannelStatus
}

/** A table's Named channels. */
export class NamedChannels {
  /** By upper-cased name. */
  readonly #open = new Map<string, { delivery: NamedDelivery; reportedName: string }>()
  /** Opens and drops of one name take turns, or the service might see them in another order. */
  readonly #turns = new Map<string, Promise<unknown>>()

  constructor(private readonly table: Table) {}

  open(options: OpenChannelOptions): Promise<OpenChannelResult> {
    const name = readChannelName(options?.name, 'ElasticChannelReservedName')
    const offsetToken = readOffset('offsetToken', options.offsetToken) ?? null
    const [key, { table }] = [name.toUpperCase(), this]
    return this.#inTurn(key, async () => {
      table.core.checkOpen()
      if (this.#open.get(key)?.delivery.isClosed === false) {
        throw failure('ChannelAlreadyExists', `The channel ${name} is open on this client. Use it, or close it first.`)
      }
      const [info, data] = await table.core.bridge.call('OpenNamed', { table: table.id, name, offsetToken })
      table.core.checkOpen()
      const [status, reportedName] = [statusFrom(data), data.channelName ?? name]
      const settings = {
        channel: info,
        binaryFormat: () => table.binaryFormat,
        logFields: { ...table.logFields, channel: name },
      }
      const delivery = new NamedDelivery(table.core, settings, status.latestCommittedOffsetToken)
      this.#forget(key)
      this.#open.set(key, { delivery, reportedName })
      table.core.deliveries.add(delivery)
      const channel = new StreamingIngestChannel(name, table, delivery, {
        status: () => this.#status(reportedName),
        release: (closed, drop) => {
          const forgotten = closed.finally(() => this.#open.get(key)?.delivery === delivery && this.#forget(key))
          const dropIfAsked = () => (drop && !delivery.hasFailed ? this.#dropNow(name) : undefined)
          return allThenThrow([forgotten, this.#inTurn(key, () => forgotten.then(dropIfAsked))])
        },
      })
      return { channel, status }
    })
  }

  drop(given: string): Promise<void> {
    const name = readChannelName(given, 'CannotDropElasticChannel')
    const key = name.toUpperCase()
    return this.#inTurn(key, async () => {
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

  async #fetch(names: string[]): Promise<Map<string, ChannelStatus>> {
    const found = await this.table.core.bridge.call('GetStatuses', { table: this.table.id, names: [...new Set(names)] })
    return new Map(found.map(([name, status]) => [name, statusFrom(status)]))
  }

  #inTurn<T>(key: string, start: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(key) ?? Promise.resolve()).then(start)
    const ended = () => this.#turns.get(key) === turn && this.#turns.delete(key)
    const turn: Promise<unknown> = result.then(ended, ended)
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
