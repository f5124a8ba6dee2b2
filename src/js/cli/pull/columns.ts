// Turns the rows of DESCRIBE TABLE into what `defineTable` takes.
import { defineTable } from '../../core'
import { type Row, unreadable } from '../sql-api'

const DEFAULT_SIZE =
  /(?<=^NUMBER)\(38, ?0\)$|(?<=^VARCHAR)\(16777216\)$|(?<=^BINARY)\(8388608\)$|(?<=^TIME\w*)\(9\)$|(?<=^DECFLOAT)\(38\)$/
const COLLATED = /^(VARCHAR(?:\(\d+\))?) +(COLLATE '[^']*')$/
const IDENTITY = /^(IDENTITY|AUTOINCREMENT)( START\b|$)/

/** A column of the declaration, or only a note on why one is left out. */
export interface PulledColumn {
  entry?: { key: string; ddl: string }
  note?: string
  isPrimaryKey: boolean
}

/** `defineTable` would fold a plain name to upper case, and an object would move a key of digits to the front. */
function keyOf(name: string): string {
  const isChanged = /^[A-Za-z_][\w$]*$/.test(name) ? name !== name.toUpperCase() : /^\d+$|"/.test(name)
  return isChanged ? `"${name.replaceAll('"', '""')}"` : name
}

function defaultClause(expression: string): string | undefined {
  if (expression === '' || expression.toUpperCase() === 'NULL') return undefined
  return IDENTITY.test(expression) ? expression : `DEFAULT ${expression}`
}

function declare(name: string, row: Row): Omit<PulledColumn, 'isPrimaryKey'> {
  const described = row.type ?? unreadable()
  const [, bareType = described, collation] = COLLATED.exec(described) ?? []
  const type = bareType.replace(DEFAULT_SIZE, '')
  const clause = defaultClause(row.default?.trim() ?? '')
  const [isKnown, isReadable] = [isDeclarable(type), clause === undefined || isDeclarable(`VARIANT ${clause}`)]
  // Only the presence of a default matters to a row.
  const clauses = [collation, row['null?'] === 'N' && 'NOT NULL', isReadable ? clause : 'DEFAULT NULL']
  const notes = [
    !isKnown && `Its type is ${described}, which is not checked.`,
    !isReadable && `Its default is ${row.default}.`,
  ]
  return {
    entry: { key: keyOf(name), ddl: [isKnown ? type : 'VARIANT', ...clauses].filter(Boolean).join(' ') },
    note: notes.filter(Boolean).join(' '),
  }
}

function isDeclarable(ddl: string): boolean {
  try {
    defineTable('T', { COLUMN: ddl })
    return true
  } catch {
    return false
  }
}

export function pullColumns(rows: Row[]): PulledColumn[] {
  const earlierNames = new Map<string, string>()
  return rows.map((row) => {
    const name = row.name ?? unreadable()
    const isPrimaryKey = row['primary key'] === 'Y'
    if (row.kind === 'VIRTUAL') return { isPrimaryKey, note: `${name} is left out: it is a virtual column.` }
    const foldings = [name.toUpperCase(), name.toLowerCase()]
    const twin = foldings.map((folded) => earlierNames.get(folded)).find(Boolean)
    if (twin) return { isPrimaryKey, note: `${name} is left out: it differs from ${twin} only in case.` }
    for (const folded of foldings) earlierNames.set(folded, name)
    return { isPrimaryKey, ...declare(name, row) }
  })
}
