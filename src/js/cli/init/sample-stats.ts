// What the rows of a sample have shown so far.
import { createHash } from 'node:crypto'
import { defectOfName } from '../../sql/names'
import { count } from '../common'
import { shown } from '../output'
import { type Kind, type Likeness, likenessOf, type Value } from './values'

/** These bound memory. Types come from every row. */
const MAX_REMEMBERED_IDS = 100_000
const MAX_COLUMNS = 2000
const LIKE_A_VERSION = /^\d\d?\.[1-9]0?$/

/** What the sample shows about one column. */
export interface ColumnStats {
  spellings: Set<string>
  kinds: Set<Kind>
  rowsWithValue: number
  /** What all of its values look like. It is `null` once they do not agree. */
  likeness?: Likeness | null
  /** Its text of the forms `1.1` and `1.10`. */
  versions: Set<string>
}

/** The default pipe matches fields to columns without regard to case. */
export const folded = (name: string) => name.toLowerCase()
export const firstSpelling = ({ spellings }: ColumnStats) => [...spellings][0] ?? ''

/** As numbers, the versions `1.1` and `1.10` would be one. */
export const hasTwinVersions = ({ versions }: ColumnStats) => [...versions].some((text) => versions.has(`${text}0`))

export class SampleStats {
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
    for (const value of values) {
      const { name, kind, text } = value
      const column = folded(name)
      const twin = inRow.get(column)
      if (twin !== undefined) {
        return `The fields ${shown(twin)} and ${shown(name)} differ only in case, so they would share a column. Rename one.`
      }
      inRow.set(column, name)
      const defect = defectOfName(name)
      if (defect) return `A field cannot be a column, because its name ${defect}. Rename it, or nest it in an object.`

      const seen: ColumnStats = this.columns.get(column) ?? {
        spellings: new Set(),
        kinds: new Set(),
        rowsWithValue: 0,
        versions: new Set(),
      }
      this.columns.set(column, seen)
      seen.spellings.add(name)
      if (kind) {
        seen.kinds.add(kind)
        seen.rowsWithValue++
      }
      if (kind === 'float' && text && LIKE_A_VERSION.test(text)) seen.versions.add(text)
      if (kind && seen.likeness !== null) {
        const likeness = likenessOf(value)
        seen.likeness = likeness && (seen.likeness ?? likeness) === likeness ? likeness : null
      }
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
