// Decides how each column is read. Its own values decide first, then a flag, then the other columns.
import type { ColumnSurvey, DateOrder, DecimalMark, Reading } from '../../../native/messages'
import type { Kind } from '../../../tables/column-type'
import { forShell, oneLine, shown } from '../../output'
import { DATE_ORDERS } from '../flags'
import { type Problem, type ReadOptions, Unsettled } from '../source'

const ORDER_WORDS: Record<DateOrder, string> = { dmy: 'day first', mdy: 'month first', ymd: 'year first' }
/** It is not used, because the column has no year of two digits. */
const ANY_YEAR = 2000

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

interface Column extends ColumnSurvey {
  name: string
  type: Reading['type']
}

/** Prose has the odd number or date too, and is left alone. */
function typeOf(name: string, seen: ColumnSurvey, options: ReadOptions): Reading['type'] {
  if (name === '' || options.text?.some((column) => column.toLowerCase() === name.toLowerCase())) return 'text'
  const declared = options.declaredKind(name)
  if (declared) return DECLARED[declared] ?? 'text'
  const isUsual = (fields: number) => fields * 2 > seen.withDigits && fields * 10 >= seen.filled - seen.missing
  if (isUsual(seen.dates)) return 'date'
  return isUsual(seen.withPoint + seen.withComma > 0 ? seen.numbers : seen.numbers - seen.spaced) ? 'number' : 'text'
}

const theOnly = <T>(values: T[]) => (new Set(values).size === 1 ? values[0] : undefined)

const marksOf = ({ withPoint, withComma }: Column): DecimalMark[] =>
  (['point', 'comma'] as const).filter((mark) => (mark === 'point' ? withPoint : withComma) > 0)

const ordersOf = ({ wrongOrders }: Column) => DATE_ORDERS.filter((order) => !wrongOrders.includes(order))

class Decisions {
  readonly problems: Problem[] = []
  readonly notes: string[] = []
  readonly #marks: DecimalMark[]
  readonly #order: DateOrder | undefined

  constructor(
    columns: Column[],
    private readonly separator: string,
    private readonly firstLine: number,
    private readonly options: ReadOptions,
  ) {
    this.#marks = columns.filter(({ type }) => type === 'number').flatMap(marksOf)
    this.#order = theOnly(columns.flatMap((column) => (column.type === 'date' && theOnly(ordersOf(column))) || []))
  }

  readingOf(column: Column): Reading {
    if (column.type === 'number') return this.#numbers(column)
    return column.type === 'date' ? this.#dates(column) : { type: column.type }
  }

  #numbers(column: Column): Reading {
    const { decimal } = this.options
    const own = marksOf(column)
    const mark = theOnly(own) ?? decimal ?? theOnly(this.#marks)
    const isDoubtful = column.doubtfulNumberLine !== null
    if (isDoubtful && !mark) {
      const doubt = 'numbers whose point or comma could mark either decimals or thousands'
      this.#ask(
        column,
        column.doubtfulNumberLine,
        doubt,
        "--decimal point or --decimal comma for the file's decimal mark",
      )
    }
    // Where commas separate fields and points mark decimals, `1,2` may well be a list.
    const isOdd = theOnly(own) === 'comma' && this.separator === ',' && this.#marks.includes('point')
    if (isOdd && !this.options.declaredKind(column.name)) {
      if (decimal === 'point') return { type: 'text' }
      if (!decimal)
        this.#ask(column, null, 'commas between digits, where others have decimal points', '--decimal comma')
    }
    if (own.includes('comma') || column.decorated > 0 || (isDoubtful && mark === 'comma')) {
      const how = own.length + Number(isDoubtful) > 0 && mark ? ` with a decimal ${mark}` : ''
      this.notes.push(`${shown(column.name)} is read as numbers${how}, and sent in plain digits.`)
    }
    return { type: 'number', mark: mark ?? 'point' }
  }

  #dates(column: Column): Reading {
    const { dates, firstYear } = this.options
    const own = ordersOf(column)
    // No country that writes decimal commas, or separates fields with semicolons for their sake, puts the month first.
    const isEuropean =
      column.dottedDates === column.localDates && (this.separator === ';' || this.#marks.includes('comma'))
    const implied = [this.#order, isEuropean ? ('dmy' as const) : undefined].find((each) => each && own.includes(each))
    const order = theOnly(own) ?? dates ?? implied
    const isDoubtful = column.doubtfulDateLine !== null
    if (isDoubtful && (!order || (own.length > 0 && !own.includes(order)))) {
      const choices = own.length > 0 ? own : DATE_ORDERS.slice(0, 2)
      const doubt = `dates that could be ${choices.map((choice) => ORDER_WORDS[choice]).join(' or ')}`
      this.#ask(column, column.doubtfulDateLine, doubt, choices.map((choice) => `--dates ${choice}`).join(' or '))
    }
    if (column.shortYearLine !== null && firstYear === undefined) {
      const flag = '--first-year with the earliest year that they can mean, such as 1970'
      this.#ask(column, column.shortYearLine, 'years of two digits', flag)
    }
    if (column.localDates > 0) {
      const how =
        order && own.length < DATE_ORDERS.length && (isDoubtful || own.length === 1) ? `, ${ORDER_WORDS[order]}` : ''
      this.notes.push(`${shown(column.name)} is read as dates${how}, and sent as ISO 8601.`)
    }
    return { type: 'date', order: order ?? null, firstYear: firstYear ?? ANY_YEAR }
  }

  #ask({ name }: Column, line: number | null, doubt: string, flag: string): void {
    const fix = `Give ${flag}, or --text ${forShell(oneLine(name))} to leave the column as it is written.`
    this.problems.push({ line: line ?? this.firstLine, message: `The column ${shown(name)} has ${doubt}. ${fix}` })
  }
}

/** It throws `Unsettled` with every column that is in doubt, so that one more run is enough. */
export function readingsOf(
  table: { names: string[]; separator: string; firstLine: number },
  surveys: ColumnSurvey[],
  options: ReadOptions,
): Reading[] {
  const columns = surveys.map((seen, index) => {
    const name = table.names[index] ?? ''
    return { ...seen, name, type: typeOf(name, seen, options) }
  })
  const decisions = new Decisions(columns, table.separator, table.firstLine, options)
  const readings = columns.map((column) => decisions.readingOf(column))
  if (decisions.problems.length > 0) throw new Unsettled(decisions.problems)
  for (const note of decisions.notes) options.note(note)
  return readings
}
