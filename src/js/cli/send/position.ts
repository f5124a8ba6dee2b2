/** A place in a file: after so many of the rows that start on a line. It does not depend on encoding or compression. */
export interface Position {
  line: number
  rowsOnLine: number
}

export const START: Position = { line: 0, rowsOnLine: 0 }

/** The place after rows that start on these lines. */
export function after(position: Position, lines: Float64Array): Position {
  const line = lines.at(-1) ?? position.line
  const rowsOnLine = lines.length - Math.max(lines.indexOf(line), 0)
  return { line, rowsOnLine: rowsOnLine + (line === position.line ? position.rowsOnLine : 0) }
}

/** How many of the rows that follow `position` come before `end`. */
export function rowsBefore(end: Position, position: Position, lines: Float64Array): number {
  let rowsLeftOnLine = end.rowsOnLine - (position.line === end.line ? position.rowsOnLine : 0)
  const first = lines.findIndex((line) => line > end.line || (line === end.line && rowsLeftOnLine-- <= 0))
  return first < 0 ? lines.length : first
}
