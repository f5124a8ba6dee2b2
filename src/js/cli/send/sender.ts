import { StreamingIngestError } from '../../core'
import { count } from '../common'
import { openSource, problemsOf } from '../rows'
import type { Input } from '../rows/input'
import { type Block, type Problem, type ReadOptions, type Source, sliceOf, Unsettled } from '../rows/source'
import type { CheckedBlock } from './declared'
import type { Destination, Load } from './destination'
import { after, type Position, type Resumption, rowsBefore, START } from './position'
import type { Rejects } from './rejects'
import type { Report } from './report'

export interface SenderOptions {
  read: Omit<ReadOptions, 'note'>
  report: Report
  /** Whoever aborts it stops the reading of every input. */
  reading: AbortController
  rejects?: Rejects
  /** Holds rows to a declared table. */
  check?: (block: Block) => CheckedBlock
}

/** Takes each input's rows to the destination. It goes on past a bad row or a bad file. */
export class Sender {
  readonly #sources = new Map<Input, Source | undefined>()

  constructor(
    private readonly destination: Destination,
    private readonly options: SenderOptions,
  ) {}

  async send(inputs: Input[]): Promise<void> {
    const { progress } = this.options.report
    // A question about the last file must come before the first is sent, or its answer would send that one twice.
    // A pipe waits for its turn, because its writer may be waiting for the one before it.
    let isSettled = true
    for (const input of inputs) if (!input.isPipe) isSettled = (await this.#prepare(input)) && isSettled
    if (!isSettled) return progress.note('Nothing was sent.')

    const waiting = inputs.values()
    const work = async () => {
      for (const input of waiting) await this.#sendInput(input).finally(() => input.close())
    }
    await Promise.all(Array.from({ length: this.destination.filesAtOnce }, work))
    await this.destination.finish()
  }

  /** It gives false if the user has something to settle. */
  async #prepare(input: Input): Promise<boolean> {
    const { read, report, reading } = this.options
    const note = (text: string) => report.progress.note(`note: ${input.name}: ${text}`)
    report.progress.checking = input.name
    try {
      reading.signal.throwIfAborted()
      this.#sources.set(input, await openSource(input, { ...read, note }))
      return true
    } catch (error) {
      this.#onStopped(input, START, error)
      return !(error instanceof Unsettled)
    } finally {
      report.progress.checking = undefined
    }
  }

  async #sendInput(input: Input): Promise<void> {
    if (input.isPipe) await this.#prepare(input)
    const source = this.#sources.get(input)
    this.#sources.delete(input)
    if (!source) return
    const read = { position: START }
    let load: Load | undefined
    try {
      this.options.reading.signal.throwIfAborted()
      load = await this.destination.open(input, source)
      if (load) await this.#sendRows(input, source, load, read)
    } catch (error) {
      this.#onStopped(input, read.position, error, load)
      // The service has failed, and would fail the other inputs too.
      if (error instanceof StreamingIngestError) this.options.reading.abort()
    }
    await load?.finish()
  }

  /** The rows that an earlier run sent are checked too, so that every run reports all of a file's problems. */
  async #sendRows({ name }: Input, source: Source, load: Load, read: { position: Resumption }): Promise<void> {
    const { report, reading } = this.options
    const { earlier } = load
    let [atEarlier, isEmpty] = [START, true]
    for await (const whole of source.blocks((bytes) => report.progress.addRead(bytes))) {
      reading.signal.throwIfAborted()
      isEmpty = false
      this.#refuse(name, whole.problems, source.header)
      const skipped = earlier ? rowsBefore(earlier, read.position, whole.lines) : 0
      if (skipped > 0) {
        atEarlier = this.#checked(name, sliceOf(whole, 0, skipped), read.position).end
        read.position = atEarlier
      }
      if (skipped < whole.lines.length) {
        const { block, end } = this.#checked(name, skipped > 0 ? sliceOf(whole, skipped) : whole, read.position)
        await load.append(block, end)
        read.position = end
      }
      await report.keepPace(reading.signal)
    }
    if (isEmpty) report.progress.note(`warn: ${name} has no rows.`)
    if (earlier && (earlier.rows !== atEarlier.rows || earlier.refused !== atEarlier.refused))
      report.addProblem(name, earlier.line, describeMismatch(earlier, atEarlier, read.position))
  }

  #checked(name: string, rows: Block, start: Resumption): { block: Block; end: Resumption } {
    const checked = this.options.check?.(rows)
    if (checked) this.#refuse(name, checked.problems)
    return { block: checked ?? rows, end: after(start, rows.lines, checked?.refused ?? []) }
  }

  #refuse(name: string, problems: Problem[], header?: string): void {
    this.options.report.addProblems(name, problems)
    this.options.rejects?.keep(
      problems.flatMap(({ text }) => text ?? []),
      header,
    )
  }

  #onStopped({ name }: Input, { line, rowsOnLine }: Position, error: unknown, load?: Load): void {
    const { report, reading } = this.options
    const isFilesFault = !reading.signal.aborted && !(error instanceof StreamingIngestError)
    const advice = isFilesFault && load?.afterFault ? ` ${load.afterFault}` : ''
    if (!reading.signal.aborted) report.addProblems(name, problemsOf(error))
    const row = rowsOnLine > 1 ? `row ${rowsOnLine} of this line` : 'the row that starts here'
    if (line > 0) report.addProblem(name, line, `Stopped after ${row}. Later rows were not sent.${advice}`)
    else if (reading.signal.aborted) report.addProblem(name, null, 'Stopped before this input. None of it was sent.')
  }
}

function describeMismatch(earlier: Resumption, today: Resumption, end: Resumption): string {
  const passing = earlier.rows === today.rows ? 'other rows' : count(today.rows, 'row')
  const which = end.rows > today.rows ? 'those up to here, and no later ones,' : 'them'
  return (
    `An earlier run sent ${count(earlier.rows, 'row')} up to here, and with today's options ${passing} would pass. ` +
    `The rows that it refused are not sent now. Send ${which} from that run's rejects file, and not from this run's.`
  )
}
