// Columns, paths into JSON, literals, a few casts, and COUNT, MIN and MAX. Anything else is a syntax error.
import { type ColumnType, type Family, RowError } from '../tables/column-type'
import { parseDecimal, toUnits } from '../tables/decimal'
import { readObject, textOf } from '../tables/json-text'
import { timestampType } from '../tables/time-types'
import type { Reader } from './reader'
import type { Relation } from './relations'
import type { Cell } from './result'
import { readType } from './type-ddl'

/** The rows that make one row of a result. Without GROUP BY or an aggregate, that is one row. */
export type Group = Cell[][]

export interface Expression {
  /** The column's name, if the expression is only a column. */
  name?: string
  family: Family
  isAggregate?: boolean
  isLiteral?: boolean
  evaluate(group: Group): Cell
}

const unitsOf = (cell: string) => {
  const decimal = parseDecimal(cell)
  return (decimal && toUnits(decimal, 76, 38)) ?? 0n
}

/** NULL sorts last. */
export function compareCells(family: Family, a: Cell, b: Cell): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null)
  const keyOf = family === 'number' || family === 'timestamp' ? unitsOf : family === 'json' ? textOf : String
  const [left, right] = [keyOf(a), keyOf(b)]
  return Number(left > right) - Number(left < right)
}

export const columnAt = ({ columns }: Relation, at: number): Expression => ({
  family: 'other',
  ...columns[at],
  evaluate: ([row]) => row?.[at] ?? null,
})

const literal = (family: Family, cell: Cell): Expression => ({ family, isLiteral: true, evaluate: () => cell })

function derived(source: Expression, family: Family, convert: (cell: string) => Cell): Expression {
  return {
    family,
    isAggregate: source.isAggregate,
    evaluate(group) {
      const cell = source.evaluate(group)
      return cell === null ? null : convert(cell)
    },
  }
}

function memberOf(json: string, key: string): Cell {
  return json.startsWith('{') ? (readObject(json).members.find(([name]) => name === key)?.[1] ?? null) : null
}

function cast(source: Expression, type: ColumnType, reader: Reader): Expression {
  if (source.family === 'json' && type.family === 'text') {
    return derived(source, 'text', (json) => (json === 'null' ? null : textOf(json)))
  }
  if (source.family === type.family && type.family === 'text') return { ...source, name: undefined }
  if (!source.isLiteral || source.family !== 'text' || !type.name.startsWith('TIMESTAMP')) reader.fail()
  try {
    const storing = type.family === 'timestamp' ? type : timestampType('LTZ', 9)
    return literal('timestamp', storing.store(JSON.stringify(source.evaluate([]))).cell)
  } catch (error) {
    if (error instanceof RowError) reader.fail()
    throw error
  }
}

/** Reads the rest of a `MIN(` or a `MAX(`. */
function readExtreme(reader: Reader, relation: Relation, sign: 1 | -1): Expression {
  const { family, evaluate } = readExpression(reader, relation)
  if (family === 'other') reader.fail()
  reader.expect(')')
  const better = (best: Cell, cell: Cell) =>
    best === null || (cell !== null && sign * compareCells(family, cell, best) > 0) ? cell : best
  return { family, isAggregate: true, evaluate: (group) => group.map((row) => evaluate([row])).reduce(better, null) }
}

function readOperand(reader: Reader, relation: Relation): Expression {
  if (reader.isAtString) return literal('text', reader.string())
  if (!reader.isAtName) return literal('number', String(reader.integer()))
  if (reader.take('COUNT ( * )'))
    return { family: 'number', isAggregate: true, evaluate: ({ length }) => String(length) }
  if (reader.take('MIN (')) return readExtreme(reader, relation, -1)
  if (reader.take('MAX (')) return readExtreme(reader, relation, 1)
  const wanted = reader.name().join('.')
  const at = relation.columns.findIndex(({ name }) => name === wanted)
  return at === -1 ? reader.fail() : columnAt(relation, at)
}

export function readExpression(reader: Reader, relation: Relation): Expression {
  let expression = readOperand(reader, relation)
  for (;;) {
    if (reader.take(': :')) expression = cast(expression, readType(reader), reader)
    else if (expression.family === 'json' && reader.takeAny([':', '.'])) {
      const key = reader.key()
      expression = derived(expression, 'json', (json) => memberOf(json, key))
    } else return expression
  }
}
