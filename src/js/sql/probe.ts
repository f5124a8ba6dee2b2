import type { Column, TableDesign } from './design'
import { identifier, literal } from './quote'

const MARK = 'snowfeed-probe'

export interface Probe {
  row: Record<string, string>
  /** Empty, unless the table needs a column for the mark. */
  addedColumns: Column[]
  /** A SQL condition that holds for every other row. */
  isRealRow: string
}

/** The row that `validate` sends. Its mark is its event id if that is text, and otherwise has a column of its own. */
export function probeFor({ columns, key }: TableDesign): Probe {
  const textKey = columns.find(({ name, type }) => name === key && type === 'STRING')
  let name = textKey?.name ?? 'SNOWFEED_PROBE'
  while (!textKey && columns.some((column) => column.name === name)) name += '_'
  return {
    row: { [name]: MARK },
    addedColumns: textKey ? [] : [{ name, type: 'STRING' }],
    isRealRow: `${identifier(name)} IS DISTINCT FROM ${literal(MARK)}`,
  }
}
