import type { Catalog } from './catalog'
import { columnAt, compareCells, type Expression, type Group, readExpression } from './expression'
import { Reader, SqlError } from './reader'
import { type Relation, readRelation } from './relations'
import type { Cell, Result } from './result'

/** An operator of two characters comes before the one that is its first. */
const COMPARISONS: Record<string, (order: number) => boolean> = {
  '> =': (order) => order >= 0,
  '< =': (order) => order <= 0,
  '< >': (order) => order !== 0,
  '! =': (order) => order !== 0,
  '=': (order) => order === 0,
  '>': (order) => order > 0,
  '<': (order) => order < 0,
}

interface Query {
  relation: Relation
  items: (Expression & { name: string })[]
  conditions: ((row: Cell[]) => boolean)[]
  groupBy: Expression[]
  orderBy: (Expression & { sign: number })[]
  limit: number
}

function readItems(reader: Reader, relation: Relation): Query['items'] {
  return reader.split().flatMap((item) => {
    const text = item.rest()
    if (text === '*') return relation.columns.map(({ name }, at) => ({ ...columnAt(relation, at), name }))
    const expression = readExpression(item, relation)
    const name = item.take('AS') ? item.name().join('.') : (expression.name ?? text.toUpperCase())
    item.end()
    return { ...expression, name }
  })
}

function readCondition(reader: Reader, relation: Relation): Query['conditions'][number] {
  const left = readExpression(reader, relation)
  const test = reader.takeAny(['IS NULL', 'IS NOT NULL'])
  if (test) return (row) => (left.evaluate([row]) === null) === (test === 'IS NULL')
  const holds = COMPARISONS[reader.takeAny(Object.keys(COMPARISONS)) ?? ''] ?? reader.fail()
  const right = readExpression(reader, relation)
  const isJsonWithText = left.family === 'json' && right.family === 'text'
  if (!isJsonWithText && (left.family !== right.family || left.family === 'other')) reader.fail()
  return (row) => {
    const [a, b] = [left.evaluate([row]), right.evaluate([row])]
    return a !== null && b !== null && holds(compareCells(left.family, a, isJsonWithText ? JSON.stringify(b) : b))
  }
}

/** A key of GROUP BY or ORDER BY may also be the position or the name of an item. */
function readKey(reader: Reader, { relation, items }: Pick<Query, 'relation' | 'items'>): Expression {
  if (!reader.isAtName) return items[reader.integer() - 1] ?? reader.fail()
  const text = reader.textUntil([',', 'ASC', 'DESC', 'ORDER BY', 'LIMIT'])
  const named = items.find(({ name }) => name === text.toUpperCase())
  if (named) return named
  const own = new Reader(text)
  const expression = readExpression(own, relation)
  own.end()
  return expression
}

function readClause<Item>(reader: Reader, opening: string, separator: string, readItem: () => Item): Item[] {
  const items: Item[] = []
  while (reader.take(items.length === 0 ? opening : separator)) items.push(readItem())
  return items
}

function readQuery(reader: Reader, catalog: Catalog): Query {
  const list = new Reader(reader.textUntil(['FROM']))
  reader.expect('FROM')
  const relation = readRelation(reader, catalog) ?? reader.fail()
  const items = readItems(list, relation)
  const conditions = readClause(reader, 'WHERE', 'AND', () => readCondition(reader, relation))
  const groupBy = readClause(reader, 'GROUP BY', ',', () => readKey(reader, { relation, items }))
  const orderBy = readClause(reader, 'ORDER BY', ',', () => {
    const key = readKey(reader, { relation, items })
    if (key.family === 'other') reader.fail()
    return { ...key, sign: reader.takeAny(['ASC', 'DESC']) === 'DESC' ? -1 : 1 }
  })
  const limit = reader.take('LIMIT') ? reader.integer() : Infinity
  reader.end()
  return { relation, items, conditions, groupBy, orderBy, limit }
}

function groupsOf(rows: Cell[][], { items, groupBy }: Query): Group[] {
  if (groupBy.length === 0) return items.some((item) => item.isAggregate) ? [rows] : rows.map((row) => [row])
  const groups = new Map<string, Group>()
  for (const row of rows) {
    const key = JSON.stringify(groupBy.map(({ evaluate }) => evaluate([row])))
    if (!groups.has(key)) groups.set(key, [])
    groups.get(key)?.push(row)
  }
  return [...groups.values()]
}

function run(query: Query): Result {
  const { relation, items, conditions, orderBy, limit } = query
  const rows = relation.rows().filter((row) => conditions.every((holds) => holds(row)))
  const groups = groupsOf(rows, query)
  // The sort is stable, so the first key goes last.
  for (const { family, evaluate, sign } of orderBy.toReversed()) {
    const keys = new Map(groups.map((group) => [group, evaluate(group)]))
    groups.sort((a, b) => sign * compareCells(family, keys.get(a) ?? null, keys.get(b) ?? null))
  }
  return {
    columns: items.map(({ name }) => name),
    rows: groups.slice(0, limit).map((group) => items.map(({ evaluate }) => evaluate(group))),
  }
}

/** Answers the rest of a simple `SELECT`. Gives undefined for any other, rather than an answer that may be wrong. */
export function select(reader: Reader, catalog: Catalog): Result | undefined {
  let query: Query
  try {
    query = readQuery(reader, catalog)
  } catch (error) {
    if (error instanceof SqlError) return undefined
    throw error
  }
  return run(query)
}
