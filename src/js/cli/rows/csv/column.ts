// What the decisions on dates and on numbers share.
import type { ColumnSurvey, Reading } from '../../../native/messages'
import type { ReadOptions } from '../source'

export interface Column extends ColumnSurvey {
  name: string
  type: Reading['type']
  /** Whether the type is the user's choice, and not taken from the values. */
  isChosen: boolean
}

export interface Table {
  columns: Column[]
  separator: string
  options: ReadOptions
}

export interface Doubt {
  line: number | null
  /** It follows "The column has". */
  what: string
  flag: string
}

export interface Decision {
  reading: Reading
  doubts?: Doubt[]
  /** It follows the column's name. */
  note?: string
}

export const UNREAD = 'Such values are sent as they are written.'

export const theOnly = <T>(values: T[]) => (new Set(values).size === 1 ? values[0] : undefined)
