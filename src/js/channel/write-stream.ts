import { Writable } from 'node:stream'
import { types } from 'node:util'
import { refusal } from '../errors'
import { setImmediate } from '../timers'
import { type Delivery, oneJson, oneRow } from './delivery'
import { Feed, nextTurn, type OnBadRow } from './feed'
import { type Line, LineSplitter, LongLine, shownLine } from './lines'

type Callback = (error?: Error | null) => void
/** There is a promise only if the stream has to wait. */
type Step = Promise<void> | undefined

/** A stream of rows and JSON lines into a channel. */
export class RowStream extends Writable {
  readonly #feed: Feed
  readonly #destroyed = new AbortController()
  readonly #splitter = new LineSplitter()
  readonly #onBadRow: OnBadRow | undefined
  readonly #onBadLine: OnBadRow<Line> | undefined

  constructor(target: Delivery, onBadRow: OnBadRow | undefined) {
    super({ objectMode: true })
    this.#feed = new Feed(target, this.#destroyed.signal, (error) => this.destroy(error))
    this.#onBadRow = onBadRow
    this.#onBadLine = onBadRow && ((error, line) => onBadRow(error, shownLine(line)))
  }

  /**
   * Now and then it asks the writer to wait for a turn of the event loop, and still takes the row. A logger does not
   * wait, and rows that queued here would be missed by a flush or a close of the channel.
   */
  override write(chunk: unknown, encodingOrCallback?: BufferEncoding | Callback, callback?: Callback): boolean {
    if (!this.#feed.takeTurn()) return super.write(chunk, encodingOrCallback as BufferEncoding, callback)
    const done = typeof encodingOrCallback === 'function' ? encodingOrCallback : callback
    super.write(chunk, done && ((error) => setImmediate(done, error)))
    setImmediate(() => this.writable && !this.writableNeedDrain && this.emit('drain'))
    return false
  }

  override _write(chunk: unknown, _encoding: unknown, done: Callback): void {
    let step: Step
    try {
      step = this.#push(chunk)
    } catch (error) {
      done(asError(error))
      return
    }
    if (step) endWith(step, done)
    else done()
  }

  override _final(done: Callback): void {
    // The last line needs no newline.
    const finish = async () => {
      await this.#push('\n')
      await this.#feed.finish()
    }
    endWith(finish(), done)
  }

  override _destroy(error: Error | null, done: Callback): void {
    this.#feed.isAbandoned = !this.#feed.error
    this.#destroyed.abort()
    done(error)
  }

  #push(chunk: unknown): Step {
    if (typeof chunk !== 'string' && !types.isUint8Array(chunk)) return this.#feed.push(oneRow, chunk, this.#onBadRow)
    const lines = this.#splitter.lines(chunk)
    return this.#pushLines(lines.next().value, lines)
  }

  /** It lets the event loop turn only between two lines of one piece. */
  #pushLines(first: Line | undefined, rest: Iterator<Line, undefined>): Step {
    for (let line = first; line !== undefined && !this.destroyed; ) {
      const step = this.#pushLine(line)
      const next = rest.next().value
      const pause = next !== undefined && this.#feed.takeTurn() ? Promise.resolve(step).then(nextTurn) : step
      if (pause) return pause.then(() => this.#pushLines(next, rest))
      line = next
    }
  }

  #pushLine(line: Line): Step {
    if (!(line instanceof LongLine)) return this.#feed.push(oneJson, line, this.#onBadLine)
    const error = refusal('InvalidArgument', 'A line is longer than 15 MiB. End each row with a newline.')
    return this.#feed.skip(error, line, this.#onBadLine)
  }
}

function endWith(work: Promise<void>, done: Callback): void {
  work.then(
    () => done(),
    (error) => done(asError(error)),
  )
}

/** `onBadRow` may throw anything, and a stream would take a falsy value for a success. */
const asError = (thrown: unknown) => (thrown || refusal('InvalidArgument', 'onBadRow failed.')) as Error
