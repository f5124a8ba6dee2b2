// Decides on the order of day, month and year in each column of dates.
import type { DateOrder, DecimalMark } from '../../../native/messages'
import { DATE_ORDERS } from '../flags'
import { type Column, type Decision, type Doubt, type Table, theOnly, UNREAD } from './column'

const ORDER_WORDS: Record<DateOrder, string> = { dmy: 'day first', mdy: 'month first', ymd: 'year first' }
/** It is not used, because the column has no year of two digits. */
const ANY_YEAR = 2000

const ordersOf = ({ dates }: Column) => DATE_ORDERS.filter((order) => !dates.wrongOrders.includes(order))

/** The order that the file's columns agree on. */
export const orderShown = ({ columns }: Table) =>
  theOnly(columns.flatMap((column) => (column.type === 'date' && theOnly(ordersOf(column))) || []))

export function decideDates(
  column: Column,
  { separator, options }: Table,
  shown: { order: DateOrder | undefined; marks: DecimalMark[] },
): Decision {
  const [{ dates }, own] = [column, ordersOf(column)]
  // No country that writes decimal commas, or separates fields with semicolons for their sake, puts the month first.
  const isEuropean = dates.dotted === dates.local && (separator === ';' || shown.marks.includes('comma'))
  const implied = [shown.order, isEuropean ? ('dmy' as const) : undefined].find((each) => each && own.includes(each))
  const order = theOnly(own) ?? options.dates ?? implied
  const reading = { type: 'date', order: order ?? null, firstYear: options.firstYear ?? ANY_YEAR } as const

  const doubts: Doubt[] = []
  const isDoubtful = dates.doubtfulLine !== null
  if (isDoubtful && (!order || (own.length > 0 && !own.includes(order)))) {
    const choices = own.length > 0 ? own : DATE_ORDERS.slice(0, 2)
    const what = `dates that could be ${choices.map((choice) => ORDER_WORDS[choice]).join(' or ')}`
    doubts.push({ line: dates.doubtfulLine, what, flag: choices.map((choice) => `--dates ${choice}`).join(' or ') })
  }
  if (dates.shortYearLine !== null && options.firstYear === undefined) {
    const flag = '--first-year with the earliest year that they can mean, such as 1970'
    doubts.push({ line: dates.shortYearLine, what: 'codes, or dates with years of two digits', flag })
  }
  if (dates.local > 0 && dates.likeVersions === dates.count && !column.isChosen && options.dates !== 'ymd')
    doubts.push({ line: null, what: 'values that could be dates or versions', flag: '--dates ymd if they are dates' })

  if (dates.local === 0) return { reading, doubts }
  const how =
    order && own.length < DATE_ORDERS.length && (isDoubtful || own.length === 1) ? `, ${ORDER_WORDS[order]}` : ''
  return { reading, doubts, note: `is read as dates${how}, and sent as ISO 8601.` }
}

/** A date that is sent as it is written gets a note, since whatever reads it later may take the wrong order. */
export function noteOnUnreadDates({ dates, type, isChosen }: Column): string | undefined {
  if (isChosen && type !== 'date') return undefined
  if (dates.otherTextLine !== null)
    return `has a date that is followed by more than a time, as on line ${dates.otherTextLine}. ${UNREAD}`
  if (type === 'date' || dates.doubtfulLine === null) return undefined
  return `is mostly no dates, but has one that could be read in two ways, as on line ${dates.doubtfulLine}. ${UNREAD}`
}
