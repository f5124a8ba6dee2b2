// Designs a table from a file of rows. No value from the file reaches the output or a message.
import { createHash } from 'node:crypto'
import { defectOfName } from '../../sql/names'
import { quotedName } from '../../sql/quote'
import { count, UsageError } from '../common'
import { needsQuotedKey } from '../module/code'
import { nameOfInput, readRows } from '../rows'
import type { Starter } from './starter'
import { type ColumnType, columnTypeOf, type Kind, looksLikeDate, type Value, valuesIn } from './values'

/** Bounds memory. Types come from every row. */
const MAX_REMEMBERED_IDS = 100_000
const MAX_COLUMNS = 2000

const EXAMPLES: Record<ColumnType, string> = {
  STRING: "'example'",
  DATE: 'new Date()',
  TIMESTAMP_TZ: 'new Date()',
  TIMESTAMP_NTZ: 'new Date()',
  'NUMBER(38, 0)': '1',
  FLOAT: '1.5',
  BOOLEAN: 'true',
  VARIANT: '{}',
}
const EXAMPLE_IDS: Partial<typeof EXAMPLES> = {
  STRING: 'randomUUID()',
  'NUMBER(38, 0)': 'randomInt(2 ** 47)',
  FLOAT: 'randomInt(2 ** 47)',
}

interface Column {
  /** Its key in the definition. */
  name: string
  type: ColumnType
}

/** What the sample shows about one column. */
interface ColumnStats {
  spellings: Set<string>
  kinds: Set<Kind>
  rowsWithValue: number
  rowsLikeDates: number
}

/** The default pipe matches fields to columns without regard to case. */
const folded = (name: string) => name.toLowerCase()
const shown = (name: string) => JSON.stringify(name)
const firstSpelling = ({ spellings }: ColumnStats) => [...spellings][0] ?? ''

class SampleStats {
  readonly columns = new Map<string, ColumnStats>()
  rows = 0
  /** Rows that deduplication would drop although they are not copies. */
  rowsWithReusedId = 0
  readonly #rowById = new Map<string, string>()

  constructor(readonly key: string | undefined) {}

  /** Returns what is wrong with the row, if anything. */
  add(values: Value[]): string | undefined {
    this.rows++
    const inRow = new Map<string, string>()
    for (const { name, kind, text } of values) {
      const column = folded(name)
      const twin = inRow.get(column)
      if (twin !== undefined) {
        return `The fields ${shown(twin)} and ${shown(name)} differ only in case, so they would share a column. Rename one.`
      }
      inRow.set(column, name)
      const defect = defectOfName(name)
      if (defect) return `A field cannot be a column, because its name ${defect}. Rename it, or nest it in an object.`

      const seen = this.columns.get(column) ?? {
        spellings: new Set(),
        kinds: new Set(),
        rowsWithValue: 0,
        rowsLikeDates: 0,
      }
      this.columns.set(column, seen)
      seen.spellings.add(name)
      if (kind) {
        seen.kinds.add(kind)
        seen.rowsWithValue++
      }
      if (kind === 'text' && looksLikeDate(text ?? '')) seen.rowsLikeDates++
      if (column === this.key && text !== undefined) this.#noteId(text, values)
    }
    if (this.columns.size <= MAX_COLUMNS) return undefined
    return `The rows have over ${count(MAX_COLUMNS, 'different field')}. Nest those whose names vary in an object.`
  }

  #noteId(id: string, values: Value[]): void {
    const content = values.map(({ name, kind, text }) => JSON.stringify([folded(name), kind, text])).sort()
    const digest = createHash('sha256').update(content.join()).digest('base64')
    const earlier = this.#rowById.get(id)
    if (earlier === undefined && this.#rowById.size < MAX_REMEMBERED_IDS) this.#rowById.set(id, digest)
    if (earlier !== undefined && earlier !== digest) this.rowsWithReusedId++
  }
}

async function readSample(path: string, key: string | undefined): Promise<SampleStats> {
  const sample = new SampleStats(key === undefined ? undefined : folded(key))
  for await (const row of readRows(path)) {
    const problem = 'problem' in row ? row.problem : sample.add(valuesIn(row.json))
    if (problem) throw new Error(`${nameOfInput(path)}:${row.line}: ${problem}`)
  }
  if (sample.columns.size > 0) return sample
  throw new Error(`${nameOfInput(path)} has no rows with fields. Give it some, such as {"id": 1}, or use --template.`)
}

function keyColumn({ columns }: SampleStats, key: string): ColumnStats {
  const seen = columns.get(folded(key))
  if (!seen) {
    const names = [...columns.values()].map((column) => shown(firstSpelling(column)))
    throw new UsageError(`--key ${shown(key)} is not a top-level field of the sample. These are: ${names.join(', ')}.`)
  }
  if (seen.kinds.size === 0 || (['boolean', 'object', 'array'] as const).some((kind) => seen.kinds.has(kind))) {
    throw new UsageError(`--key ${shown(key)} must hold strings or numbers in the sample. Name the id of each event.`)
  }
  return seen
}

function columnOf(seen: ColumnStats, isKey: boolean): Column {
  const spelling = firstSpelling(seen)
  const type = columnTypeOf([...seen.kinds])
  const name = needsQuotedKey(spelling) ? quotedName(spelling) : spelling
  // As VARIANT, the ids 7 and "7" would differ.
  return { name, type: isKey && type === 'VARIANT' ? 'STRING' : type }
}

/** The first timestamp, or else the first date. */
const timeAmong = (columns: Column[]) =>
  columns.find(({ type }) => type.startsWith('TIMESTAMP')) ?? columns.find(({ type }) => type === 'DATE')

function notesOn(seen: ColumnStats, { type }: Column): string[] {
  const name = shown(firstSpelling(seen))
  const { kinds, spellings } = seen
  const notes: string[] = []
  if (spellings.size > 1) notes.push(`${[...spellings].map(shown).join(' and ')} share one column.`)
  if (kinds.size === 0) notes.push(`${name} is always null, so it is ${type}.`)
  else if (kinds.has('longNumber')) notes.push(`${name} has numbers too long for FLOAT or NUMBER, so it is ${type}.`)
  else if (kinds.size > 1 && (type === 'VARIANT' || type === 'STRING')) {
    notes.push(`${name} has values of several types or formats, so it is ${type}.`)
  } else if (seen.rowsLikeDates === seen.rowsWithValue) {
    notes.push(`${name} looks like a date, but is ${type}. Write it as 2026-01-31 or 2026-01-31T12:00:00+01:00.`)
  }
  return notes
}

function notesOnKey({ rows, rowsWithReusedId }: SampleStats, key: ColumnStats | undefined): string[] {
  if (!key) {
    return [
      'No deduplication was generated. A retry can store a row twice, and only an event id tells a copy from a ' +
        'second event that looks the same. Name that field with --key.',
    ]
  }
  const name = shown(firstSpelling(key))
  const notes: string[] = []
  if (key.rowsWithValue < rows) {
    notes.push(`${name} is missing or null in ${count(rows - key.rowsWithValue, 'row')}. Such rows are all kept.`)
  }
  if (rowsWithReusedId > 0) {
    notes.push(
      `${name} may not be an event id: different rows share a value, and deduplication would drop ` +
        `${count(rowsWithReusedId, 'such row')}.`,
    )
  }
  return notes
}

export async function inferFromSample(path: string, keyName: string | undefined): Promise<Starter> {
  const sample = await readSample(path, keyName)
  const key = keyName === undefined ? undefined : keyColumn(sample, keyName)
  const found = [...sample.columns.values()].map((seen) => ({ seen, column: columnOf(seen, seen === key) }))
  const whole = found.filter(({ seen, column }) => seen !== key && column.type === 'NUMBER(38, 0)')
  const wholeNames = whole.map(({ seen }) => shown(firstSpelling(seen))).join(', ')
  return {
    tableName: 'EVENTS',
    columns: Object.fromEntries(found.map(({ column }) => [column.name, column.type])),
    key: key && columnOf(key, true).name,
    time: timeAmong(found.map(({ column }) => column))?.name,
    evolves: true,
    otherSpellings: found.flatMap(({ seen }) => [...seen.spellings].slice(1)),
    examples: found.map(({ seen, column: { type } }) => [
      firstSpelling(seen),
      (seen === key && EXAMPLE_IDS[type]) || EXAMPLES[type],
    ]),
    notes: [
      ...found.flatMap(({ seen, column }) => notesOn(seen, column)),
      ...(wholeNames
        ? [`NUMBER(38, 0) takes no fractions. Change it to FLOAT if any can occur in: ${wholeNames}.`]
        : []),
      ...notesOnKey(sample, key),
    ],
  }
}
