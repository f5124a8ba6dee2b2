import { keyOf, readColumnType } from '../../core'
import type { ReadOptions } from './source'

const NAME_OF_A_TIME = /date|datum|fecha|time|epoch|stamp|created|updated|day$|(?:^|[_ ])(?:at|on|dob|dt|ts|t)$/i

/** Whether a column's name speaks of a date or a time, as `paid_at` and `orderedOn` do. */
export const isNamedAsTime = (name: string) => NAME_OF_A_TIME.test(name.replace(/([a-z])([A-Z])/g, '$1_$2'))

/** Takes types as a definition has them, by column. Names match as they do in Snowflake, without regard to case. */
export function declaredKinds(types: Readonly<Record<string, string>> = {}): ReadOptions['declaredKind'] {
  const kinds = new Map(
    Object.entries(types).map(([name, type]) => [keyOf(name).toLowerCase(), readColumnType(type).kind]),
  )
  return (column) => kinds.get(column.toLowerCase())
}
