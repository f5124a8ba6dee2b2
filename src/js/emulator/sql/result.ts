/** As the SQL API writes a value. */
export type Cell = string | null

export interface Result {
  columns: string[]
  rows: Cell[][]
}

export const yesOrNo = (condition: boolean | undefined) => (condition ? 'Y' : 'N')
