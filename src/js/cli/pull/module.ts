import { qualifiedName } from '../../sql/quote'
import { exportName, lineComment, propertyName, stringLiteral } from './code'
import type { PulledColumn } from './columns'

export interface PulledTable {
  /** Each part as Snowflake stores it. */
  name: string[]
  columns: PulledColumn[]
  evolves: boolean
}

function columnLine({ entry, note }: PulledColumn): string {
  const property = entry && `${propertyName(entry.key)}: ${stringLiteral(entry.ddl)},`
  return `  ${[property, note && lineComment(note)].filter(Boolean).join(' ')}`
}

function optionsOf({ columns, evolves }: PulledTable): string {
  const keys = columns.filter(({ isPrimaryKey }) => isPrimaryKey)
  const key = keys.length === 1 ? keys[0]?.entry?.key : undefined
  const options = [key && `key: ${stringLiteral(key)}`, evolves && "unknownKeys: 'keep'"].filter(Boolean)
  return options.length > 0 ? `, { ${options.join(', ')} }` : ''
}

/** Valid as both JavaScript and TypeScript. */
export function printModule(tables: PulledTable[]): string {
  const taken = new Set<string>()
  const declarations = tables.map((table) =>
    [
      `export const ${exportName(table.name.at(-1) ?? '', taken)} = defineTable(${stringLiteral(qualifiedName(table.name))}, {`,
      ...table.columns.map(columnLine),
      `}${optionsOf(table)})`,
    ].join('\n'),
  )
  return ["import { defineTable } from 'snowfeed'", ...declarations].join('\n\n')
}
