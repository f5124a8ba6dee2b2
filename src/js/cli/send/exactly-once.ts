// Loads each file through a Named channel of its own, whose offset says how far any run has got.
// docs/contributing/formats.md gives the forms of the name and the offset, which later releases must keep.
import { createHash } from 'node:crypto'
import { isSaturated, manyLines, retryWhenRoom, StreamingIngestChannel, type StreamingIngestClient } from '../../core'
import { count, describeError, formatTableName, storedParts, type TableName } from '../common'
import type { Input } from '../rows/input'
import type { Block, Source } from '../rows/source'
import type { Contents } from './contents'
import type { Destination, Load } from './destination'
import type { Resumption } from './position'
import { countsIn, type Rejections, rejectionsSince } from './rejections'
import type { Report } from './report'

const OFFSET = /^1:(\d+):(\d+):(\d+):(\d+)$/
const CARRY_ON = 'Run the same command again to carry on.'
const ANOTHER_FILE =
  'The earlier rows stay in the table. A changed or repaired copy is another file, so loading it would send them again.'

const writeOffset = ({ line, rowsOnLine, rows, refused }: Resumption) => `1:${line}:${rowsOnLine}:${rows}:${refused}`

function readOffset(offset: string): Resumption {
  const [, line, rowsOnLine, rows, refused] = OFFSET.exec(offset) ?? []
  if (rows) return { line: Number(line), rowsOnLine: Number(rowsOnLine), rows: Number(rows), refused: Number(refused) }
  throw new Error('Its channel has an offset that this release did not write. Use the release that began the load.')
}

interface Context {
  table: TableName
  contents: Contents
  report: Report
  reading: AbortController
}

/** What the JSON report says of each file. */
interface LoadedFile {
  file: string
  channel: string
  /** Earlier runs sent these. */
  earlierRows: number
  sentRows: number
  /** It is not loaded, because this other file has the same content. */
  sameAs?: string
}

export class ExactlyOnce implements Destination {
  /** Snowflake takes 20 MB a second through each channel. */
  readonly filesAtOnce = 4
  /** They are in the order of the command line. A file that failed before it had a channel leaves a gap. */
  readonly #slots: (LoadedFile | undefined)[] = []
  readonly #finishing: Promise<void>[] = []

  constructor(
    private readonly client: StreamingIngestClient,
    private readonly context: Context,
  ) {}

  get #files(): LoadedFile[] {
    return this.#slots.filter((file) => file !== undefined)
  }

  async open(input: Input, source: Source): Promise<Load | undefined> {
    const { table, contents, reading } = this.context
    const slot = this.#slots.push(undefined) - 1
    const { content, sameAs } = await contents.add(input, source)
    const identity = JSON.stringify([storedParts(table), ...content])
    const name = `SNOWFEED_SEND_${createHash('sha256').update(identity).digest('hex').slice(0, 40).toUpperCase()}`
    const file = { file: input.name, channel: name, earlierRows: 0, sentRows: 0, sameAs }
    this.#slots[slot] = file
    if (sameAs !== undefined) return undefined
    const { channel, status } = await this.client.openChannel({ name, signal: reading.signal })
    const offset = status.latestCommittedOffsetToken
    const load = new ChannelLoad(channel, offset === null ? undefined : readOffset(offset), file, this.context)
    // A commit takes seconds, in which the next file can start.
    return {
      earlier: load.earlier,
      afterFault: ANOTHER_FILE,
      append: (block, end) => load.append(block, end),
      finish: async () => {
        this.#finishing.push(load.finish())
      },
    }
  }

  async finish(): Promise<void> {
    await Promise.all(this.#finishing)
  }

  /** These channels have no other producer, so their counts are the files' own, over all runs. */
  countRejections(waitSeconds: number): Promise<Rejections> {
    const rows = this.#files.reduce((sum, file) => sum + file.earlierRows + file.sentRows, 0)
    const channels = [...new Set(this.#files.map(({ channel }) => channel))]
    const read = async () => countsIn(Object.values(await this.client.getChannelStatuses(channels)))
    return rejectionsSince(countsIn([]), read, rows, waitSeconds)
  }

  describe() {
    const { table, report } = this.context
    const files = this.#files
    const earlier = files
      .filter(({ earlierRows }) => earlierRows > 0)
      .map(({ file, earlierRows, sentRows }) =>
        sentRows === 0 && report.counts.problemCount === 0
          ? `${file} was already loaded, so nothing was sent from it.`
          : `${count(earlierRows, 'row')} of ${file} had been loaded before, and ${earlierRows === 1 ? 'was' : 'were'} not sent again.`,
      )
    const copies = files.filter(({ sameAs }) => sameAs !== undefined).length
    const skipped = copies > 0 ? [`Skipped ${count(copies, 'file')} with the same content as another.`] : []
    return {
      lines: [`Sent ${count(report.counts.sentRows, 'row')} to ${formatTableName(table)}.`, ...earlier, ...skipped],
      fields: { files },
    }
  }
}

class ChannelLoad implements Load {
  #appendedRows = 0
  #failure: unknown
  /**
   * An offset travels only with rows. So the latest rows wait for the next, and take the offset past any refused rows
   * in between. A load that has finished is then at the end of its file, whatever a later run would refuse.
   */
  #held: { block: Block; end: Resumption } | undefined

  constructor(
    private readonly channel: StreamingIngestChannel,
    readonly earlier: Resumption | undefined,
    private readonly file: LoadedFile,
    private readonly context: Context,
  ) {
    file.earlierRows = earlier?.rows ?? 0
    channel.setCommitHandler(({ offsetToken }) => {
      const rows = readOffset(offsetToken).rows - file.earlierRows
      context.report.addSent(rows - file.sentRows)
      file.sentRows = rows
    })
    channel.setErrorHandler(({ error }) => {
      this.#failure = error
      context.reading.abort()
    })
  }

  async append(block: Block, end: Resumption): Promise<void> {
    if (block.lines.length === 0) {
      if (this.#held) this.#held.end = end
      return
    }
    await this.#appendHeld(this.context.reading.signal)
    this.#held = { block, end }
  }

  async #appendHeld(signal?: AbortSignal): Promise<void> {
    if (!this.#held) return
    const [{ channel, file }, { block, end }] = [this, this.#held]
    const append = () => {
      const appendedRows = this.#appendedRows + block.lines.length
      const offset = writeOffset({ ...end, rows: file.earlierRows + appendedRows })
      const delivery = StreamingIngestChannel.deliveryOf(channel)
      delivery.appendWithOffsets({ encode: manyLines, input: block, start: offset, end: offset }, undefined)
      this.#appendedRows = appendedRows
      this.#held = undefined
    }
    try {
      append()
    } catch (error) {
      if (!isSaturated(error)) throw error
      await retryWhenRoom(append, () => channel.waitForCapacity({ signal }))
    }
  }

  async finish(): Promise<void> {
    const { report } = this.context
    // The channel itself gives up on an outage, or on rows that never commit.
    await this.#appendHeld().catch((error: unknown) => {
      this.#failure ??= error
    })
    const failure = await this.channel.close({ timeoutMs: Infinity }).then(
      () => this.#failure,
      (error: unknown) => this.#failure ?? error,
    )
    const failedRows = this.#appendedRows + (this.#held?.block.lines.length ?? 0) - this.file.sentRows
    if (failure === undefined && failedRows === 0) return
    report.counts.failedRows += failedRows
    const message = `${count(failedRows, 'row')} may not be committed. ${describeError(failure)} ${CARRY_ON}`
    report.addProblem(this.file.file, null, message)
  }
}
