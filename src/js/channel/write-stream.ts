import { Writable } from 'node:stream'
import { types } from 'node:util'
import { refusal } from '../errors'
import { type Delivery, oneJson, oneRow } from './delivery'
import { Feed, type OnBadRow, readOnBadRow } from './feed'
import { type Line, LineSplitter, LongLine, shownLine } from './lines'

type Step = Promise<void> | undefined

export function createWriteStream<Row>(target: Delivery, options?: { onBadRow?: OnBadRow<Row> }): Writable {
  const onBadRow = readOnBadRow(options)
  const onBadLine: OnBadRow<Line> | undefined = onBadRow && ((error, line) => onBadRow(error, shownLine(line)))
  const [destroyed, splitter] = [new AbortController(), new LineSplitter()]
  const feed = new Feed(target, destroyed.signal, (error) => stream.destroy(error))

  function pushLine(line: Line): Step {
    if (!(line instanceof LongLine)) return feed.push(oneJson, line, onBadLine)
    const error = refusal('InvalidArgument', 'A line is longer than 15 MiB. End each row with a newline.')
    return feed.skip(error, line, onBadLine)
  }

  function pushLines(lines: Iterator<Line>): Step {
    for (let next = lines.next(); !next.done && !destroyed.signal.aborted; next = lines.next()) {
      const pause = pushLine(next.value)
      if (pause) return pause.then(() => pushLines(lines))
    }
  }

  function push(chunk: unknown): Step {
    const isText = typeof chunk === 'string' || types.isUint8Array(chunk)
    return isText ? pushLines(splitter.lines(chunk)) : feed.push(oneRow, chunk, onBadRow)
  }

  /** The last line needs no newline. */
  async function finish(): Promise<void> {
    await push('\n')
    await feed.finish()
  }

  const stream: Writable = new Writable({
    objectMode: true,
    write(chunk, _encoding, done) {
      let pause: Step
      try {
        pause = push(chunk)
      } catch (error) {
        return done(asError(error))
      }
      if (pause)
        pause.then(
          () => done(),
          (error) => done(asError(error)),
        )
      else done()
    },
    final(done) {
      finish().then(
        () => done(),
        (error) => done(asError(error)),
      )
    },
    destroy(error, done) {
      feed.isAbandoned = !feed.error
      destroyed.abort()
      done(error)
    },
  })
  return stream
}

/** `onBadRow` may throw anything, and a stream would take a falsy value for a success. */
const asError = (thrown: unknown) => (thrown || refusal('InvalidArgument', 'onBadRow failed.')) as Error
