// Loads each file through a Named channel of its own, whose offset says how far any run has got.
// docs/formats.md gives the forms of the name and the offset, which later releases must keep.
import { createHash } from 'node:crypto'
import { isSaturated, manyLines, retryWhenRoom, StreamingIngestChannel, type StreamingIngestClient } from '../../core'
import { count, describeError, formatTableName, storedParts, type TableName } from '../common'
import { digestOf } from '../rows'
import type { Input } from '../rows/input'
import type { Block } from '../rows/source'
import type { Destination, Load, Resumption } from './destination'
import type { Position } from './position'
import { countsIn, type Rejections, rejectionsSince } from './rejections'
import type { Report } from './report'

const OFFSET = /^1:(\d+):(\d+):(\d+)$/
const CARRY_ON = 'Run the same command again to carry on.'

const writeOffset = ({ line, rowsOnLine, rows }: Resumption) => `1:${line}:${rowsOnLine}:${rows}`

function readOffset(offset: string): Resumption {
  const [, line, rowsOnLine, rows] = OFFSET.exec(offset) ?? []
  if (rows) return { line: Number(line), rowsOnLine: Number(rowsOnLine), rows: Number(rows) }
  throw new Error('Its channel has an offset that this release did not write. Use the release that began the load.')
}

interface Context {
  table: TableName
  rowsAt: string | undefined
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
}

export class ExactlyOnce implements Destination {
  /** Snowflake takes 20 MB a second through each channel. */
  readonly filesAtOnce = 4
  readonly #files = new Map<string, LoadedFile>()
  readonly #finishing: Promise<void>[] = []

  constructor(
    private readonly client: StreamingIngestClient,
    private readonly context: Context,
  ) {}

  async open(input: Input): Promise<Load | undefined> {
    const { table, rowsAt, report, reading } = this.context
    const identity = JSON.stringify([storedParts(table), await digestOf(input), rowsAt ?? null])
    const name = `SNOWFEED_SEND_${createHash('sha256').update(identity).digest('hex').slice(0, 40).toUpperCase()}`
    const twin = this.#files.get(name)
    if (twin) {
      report.progress.note(`note: ${input.name}: It has the same content as ${twin.file}, which is loaded only once.`)
      return undefined
    }
    const file = { file: input.name, channel: name, earlierRows: 0, sentRows: 0 }
    this.#files.set(name, file)
    const { channel, status } = await this.client.openChannel({ name, signal: reading.signal })
    const offset = status.latestCommittedOffsetToken
    const load = new ChannelLoad(channel, offset === null ? undefined : readOffset(offset), file, this.context)
    // A commit takes seconds, in which the next file can start.
    return {
      earlier: load.earlier,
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
    const rows = [...this.#files.values()].reduce((sum, file) => sum + file.earlierRows + file.sentRows, 0)
    const read = async () => countsIn(Object.values(await this.client.getChannelStatuses([...this.#files.keys()])))
    return rejectionsSince(countsIn([]), read, rows, waitSeconds)
  }

  describe() {
    const { table, report } = this.context
    const files = [...this.#files.values()]
    const earlier = files
      .filter(({ earlierRows }) => earlierRows > 0)
      .map(({ file, earlierRows, sentRows }) =>
        sentRows === 0 && report.counts.problemCount === 0
          ? `${file} was already loaded, so nothing was sent from it.`
          : `${count(earlierRows, 'row')} of ${file} had been loaded before, and ${earlierRows === 1 ? 'was' : 'were'} not sent again.`,
      )
    return {
      lines: [`Sent ${count(report.counts.sentRows, 'row')} to ${formatTableName(table)}.`, ...earlier],
      fields: { files },
    }
  }
}

class ChannelLoad implements Load {
  #appendedRows = 0
  #failure: unknown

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

  append(block: Block, position: Position): Promise<void> | undefined {
    const { channel, file, context } = this
    const append = () => {
      const appendedRows = this.#appendedRows + block.lines.length
      const offset = writeOffset({ ...position, rows: file.earlierRows + appendedRows })
      const delivery = StreamingIngestChannel.deliveryOf(channel)
      delivery.appendWithOffsets({ encode: manyLines, input: block, start: offset, end: offset }, undefined)
      this.#appendedRows = appendedRows
    }
    try {
      append()
    } catch (error) {
      if (!isSaturated(error)) throw error
      return retryWhenRoom(append, () => channel.waitForCapacity({ signal: context.reading.signal }))
    }
  }

  async finish(): Promise<void> {
    const { report } = this.context
    // The channel itself gives up on an outage, or on rows that never commit.
    const failure = await this.channel.close({ timeoutMs: Infinity }).then(
      () => this.#failure,
      (error: unknown) => this.#failure ?? error,
    )
    const failedRows = this.#appendedRows - this.file.sentRows
    if (failure === undefined && failedRows === 0) return
    report.counts.failedRows += failedRows
    const message = `${count(failedRows, 'row')} may not be committed. ${describeError(failure)} ${CARRY_ON}`
    report.addProblem(this.file.file, null, message)
  }
}
