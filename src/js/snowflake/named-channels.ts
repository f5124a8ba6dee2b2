import { type ErrorCode, failure, kindOf } from '../errors'
import { type Bridge, closedClient } from '../native/bridge'
import { allThenThrow } from '../pipeline/close'
import type { Pipe } from './elastic-channel'
import { readOffset, StreamingIngestChannel } from './named-channel'
import { NamedLane } from './named-lane'
import { readName } from './options'
import { type ChannelStatus, type StatusData, statusFrom } from './status'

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

/** A client's Named channels. */
export class NamedChannels {
  isClosed = false
  /** By upper-cased name. */
  readonly #open = new Map<string, { lane: NamedLane; reportedName: string }>()
  /** Opens and drops of one name take turns, or the service might see them in another order. */
  readonly #turns = new Map<string, Promise<unknown>>()

  constructor(
    private readonly bridge: Bridge,
    private readonly pipe: Pipe,
  ) {}

  lanes(): NamedLane[] {
    return Array.from(this.#open.values(), ({ lane }) => lane)
  }

  open(options: OpenChannelOptions): Promise<OpenChannelResult> {
    const name = readChannelName(options?.name, 'ElasticChannelReservedName')
    const offsetToken = readOffset('offsetToken', options.offsetToken)
    const key = name.toUpperCase()
    return this.#inTurn(key, async () => {
      if (this.isClosed) throw closedClient()
      if (this.#open.has(key) && !this.#open.get(key)?.lane.closedBy) {
        throw failure('ChannelAlreadyExists', `The channel ${name} is open on this client. Use it, or close it first.`)
      }
      const lane = new NamedLane(this.bridge, this.pipe.binaryInputFormat, { channel: name })
      const status = await this.bridge
        .call<StatusData>({ call: 'openNamed', channel: lane.id, name, offsetToken })
        .then(statusFrom, (error: unknown) => {
          this.bridge.unlisten(lane.id)
          throw error
        })
      if (this.isClosed) throw closedClient()
      lane.openedAt(status.latestCommittedOffsetToken)
      this.#open.set(key, { lane, reportedName: status.channelName ?? name })
      const channel = new StreamingIngestChannel(name, this.pipe, lane, {
        status: () => this.#status(status.channelName ?? name),
        release: (closed, drop) => {
          const forgotten = closed.finally(() => this.#open.get(key)?.lane === lane && this.#open.delete(key))
          return allThenThrow([
            forgotten,
            this.#inTurn(key, () => forgotten.then(() => (drop && !lane.hasFailed ? this.#dropNow(name) : undefined))),
          ])
        },
      })
      return { channel, status }
    })
  }

  drop(given: string): Promise<void> {
    const name = readChannelName(given, 'CannotDropElasticChannel')
    const reason = { code: 'ClosedChannelError', message: 'The channel was dropped. Open it again.' } as const
    const key = name.toUpperCase()
    return this.#inTurn(key, async () => {
      // This client's own writer stops first, so that it does not reopen the channel.
      await this.#open.get(key)?.lane.stop(reason)
      this.#open.delete(key)
      await this.#dropNow(name)
    })
  }

  async #dropNow(name: string): Promise<void> {
    await this.bridge.call({ call: 'dropNamed', name })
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
    const found = await this.bridge.call<Record<string, StatusData>>({ call: 'statuses', names: [...new Set(names)] })
    return new Map(Object.entries(found).map(([name, status]) => [name, statusFrom(status)]))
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
