// Decides how each column is read. Its own values decide first, then a flag, then the other columns.
import type { ColumnSurvey, Reading } from '../../../native/messages'
import type { Kind } from '../../../tables/column-type'
import { forShell, oneLine, shown } from '../../output'
import { type Problem, type ReadOptions, Unsettled } from '../source'
import type { Column, Decision } from './column'
import { decideDates, noteOnUnreadDates, orderShown } from './dates'
import { decideNumbers, marksShown, noteOnUnreadNumbers } from './numbers'

const DECLARED: Partial<Record<Kind, Reading['type']>> = {
  number: 'number',
  float: 'number',
  date: 'date',
  localTimestamp: 'date',
  zonedTimestamp: 'date',
  variant: 'json',
  object: 'json',
  array: 'json',
  vector: 'json',
}

function chosenType(name: string, options: ReadOptions): Reading['type'] | undefined {
  if (name === '' || options.text?.some((column) => column.toLowerCase() === name.toLowerCase())) return 'text'
  const declared = options.declaredKind(name)
  return declared && (DECLARED[declared] ?? 'text')
}

/** Prose has the odd number or date too, and is left alone. */
function usualType({ filled, missing, withDigits, numbers, dates }: ColumnSurvey): Reading['type'] {
  const isUsual = (fields: number) => fields * 2 > withDigits && fields * 10 >= filled - missing
  if (isUsual(dates.count)) return 'date'
  const hasMarks = numbers.point.proofs + numbers.comma.proofs > 0
  return isUsual(hasMarks ? numbers.count : numbers.count - numbers.spaced) ? 'number' : 'text'
}

/** It throws `Unsettled` with every column that is in doubt, so that one more run is enough. */
export function readingsOf(
  { names, separator, firstLine }: { names: string[]; separator: string; firstLine: number },
  surveys: ColumnSurvey[],
  options: ReadOptions,
): Reading[] {
  const columns = surveys.map((seen, index): Column => {
    const name = names[index] ?? ''
    const chosen = chosenType(name, options)
    return { ...seen, name, type: chosen ?? usualType(seen), isChosen: chosen !== undefined }
  })
  const table = { columns, separator, options }
  const [marks, order] = [marksShown(table), orderShown(table)]
  function decide(column: Column): Decision {
    if (column.type === 'number') return decideNumbers(column, table, marks)
    return column.type === 'date' ? decideDates(column, table, { order, marks }) : { reading: { type: column.type } }
  }
  const decisions = columns.map((column) => ({ column, ...decide(column) }))

  const problems = decisions.flatMap(({ column: { name }, doubts = [] }) =>
    doubts.map(({ line, what, flag }): Problem => {
      const fix = `Give ${flag}, or --text ${forShell(oneLine(name))} to leave the column as it is written.`
      return { line: line ?? firstLine, message: `The column ${shown(name)} has ${what}. ${fix}` }
    }),
  )
  if (problems.length > 0) throw new Unsettled(problems)
  for (const { column, note } of decisions) {
    for (const text of [note, noteOnUnreadDates(column), noteOnUnreadNumbers(column, marks)])
      if (text) options.note(`${shown(column.name)} ${text}`)
  }
  return decisions.map(({ reading }) => reading)
}
