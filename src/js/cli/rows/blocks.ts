// Runs text through the reader in Rust.
import { addon } from '../../core'
import type { NativeReader } from '../../native/addon'
import type { Format, Layout, RowProblem, Survey } from '../../native/messages'
import { type Causes, describeProblem, SEARCHED_BYTES, type Wording } from './causes'
import type { Pieces } from './input'
import type { Block } from './source'
import { Damage } from './unpack'

/** A broken row may run to the end of its file, and memory must not. */
const MOST_KEPT_BYTES = 32 * 2 ** 20

const newReader = (format: Format, keptBytes: number) => new (addon().NativeReader)(JSON.stringify(format), keptBytes)

function* blocksAfter(piece: Buffer | null, reader: NativeReader, wording: Wording): Generator<Block> {
  reader.push(piece)
  for (let block = reader.nextBlock(); block; block = reader.nextBlock()) {
    const { text, lines, refused } = block
    let end = 0
    const problems = (JSON.parse(block.problems) as RowProblem[]).map((problem) => {
      end += problem.textBytes
      const row = problem.textBytes > 0 ? refused?.subarray(end - problem.textBytes, end) : undefined
      return { line: problem.line, message: describeProblem(problem, row, wording), text: row }
    })
    yield { text, lines, problems }
  }
}

export async function* readBlocks(
  utf8: Pieces,
  format: Format,
  keepsRefused = false,
  causes: Causes = {},
): AsyncGenerator<Block> {
  const reader = newReader(format, keepsRefused ? MOST_KEPT_BYTES : SEARCHED_BYTES)
  const wording = { width: format.type === 'csv' ? format.layout.width : 0, causes }
  let damage: Damage | undefined
  try {
    for await (const piece of utf8) yield* blocksAfter(piece, reader, wording)
  } catch (error) {
    // A JSON row that is cut short shows it. A record of a CSV file would pass for a whole one.
    if (!(error instanceof Damage && format.type === 'json')) throw error
    damage = error
  }
  yield* blocksAfter(null, reader, wording)
  if (!damage) return
  const problems = [{ line: reader.lastLine() ?? 1, message: damage.message }]
  yield { text: Buffer.alloc(0), lines: new Float64Array(), problems }
}

export async function surveyOf(utf8: Pieces, layout: Layout): Promise<Survey> {
  const reader = newReader({ type: 'csvSurvey', layout }, 0)
  for await (const piece of utf8) reader.push(piece)
  reader.push(null)
  return JSON.parse(reader.survey())
}
