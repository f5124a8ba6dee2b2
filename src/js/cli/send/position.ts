/** A place in a file: after so many of the rows that start on a line. It does not depend on encoding or compression. */
export interface Position {
  line: number
  rowsOnLine: number
}

/** A place in a file, and what became of the rows before it. */
export interface Resumption extends Position {
  /** How many of them were to be sent. */
  rows: number
  /** A checksum of where the others stand among those. */
  refused: number
}

export const START: Resumption = { line: 0, rowsOnLine: 0, rows: 0, refused: 0 }

const CHECKSUM_FACTOR = 16_777_619

/** The place after rows that start on these lines. */
function placeAfter(position: Position, lines: Float64Array): Position {
  const line = lines.at(-1) ?? position.line
  const rowsOnLine = lines.length - Math.max(lines.indexOf(line), 0)
  return { line, rowsOnLine: rowsOnLine + (line === position.line ? position.rowsOnLine : 0) }
}

/** `refused` has the indexes of the rows that are not to be sent. The checksum is part of a stored format. */
export function after(state: Resumption, lines: Float64Array, refused: number[]): Resumption {
  const add = (sum: number, index: number, earlier: number) =>
    (Math.imul(sum, CHECKSUM_FACTOR) + state.rows + index - earlier + 1) >>> 0
  return {
    ...placeAfter(state, lines),
    rows: state.rows + lines.length - refused.length,
    refused: refused.reduce(add, state.refused),
  }
}

/** How many of the rows that follow `position` come before `end`. */
export function rowsBefore(end: Position, position: Position, lines: Float64Array): number {
  let rowsLeftOnLine = end.rowsOnLine - (position.line === end.line ? position.rowsOnLine : 0)
  const first = lines.findIndex((line) => line > end.line || (line === end.line && rowsLeftOnLine-- <= 0))
  return first < 0 ? lines.length : first
}
