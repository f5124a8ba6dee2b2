import { keyOf, readColumnType } from '../../core'
import type { ReadOptions } from './source'

/** Takes types as a definition has them, by column. Names match as they do in Snowflake, without regard to case. */
export function declaredKinds(types: Readonly<Record<string, string>> = {}): ReadOptions['declaredKind'] {
  const kinds = new Map(
    Object.entries(types).map(([name, type]) => [keyOf(name).toLowerCase(), readColumnType(type).kind]),
  )
  return (column) => kinds.get(column.toLowerCase())
}
