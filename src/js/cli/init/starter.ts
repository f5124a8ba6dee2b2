// A template or a sample gives a first table, and the files that start a program for it.
import type { KitTable, TableName } from '../../sql/manifest'
import { exportName, propertyName } from '../module/code'
import { printModule } from '../module/print'
import type { ProjectFile } from './write'

export const MODULE_FILE = 'tables.mjs'

export interface Starter
  extends Pick<KitTable, 'columns' | 'key' | 'time' | 'evolves' | 'template' | 'otherSpellings'> {
  /** The last part of its name, unless the user gives one. */
  tableName: string
  /** The keys of a made-up row, each with a JavaScript expression. */
  examples: [key: string, value: string][]
  /** What the user should know about the choices made. */
  notes: string[]
}

const rowType = (table: string) => `import type { RowOf } from 'snowfeed'
import type * as tables from './${MODULE_FILE}'

type AnyRow = RowOf<typeof tables.${table}>

/** One row of the table. It has only the declared keys, so that a misspelt one does not compile. */
export type Row = { [Key in keyof AnyRow as string extends Key ? never : Key]: AnyRow[Key] }
`

function producer(table: string, { examples, key }: Starter): string {
  const random = ['randomInt', 'randomUUID'].find((name) => examples.some(([, value]) => value.startsWith(name)))
  const advice = key
    ? '\n * Give an event its id once, when it happens, so that every copy of it has the same one.'
    : ''
  return `// @ts-check
// Sends a few made-up rows: node producer.mjs
${random ? `import { ${random} } from 'node:crypto'\n` : ''}import { fileURLToPath } from 'node:url'
import { connect } from 'snowfeed'
import * as tables from './${MODULE_FILE}'

/**
 * Replace this with your own events.${advice}
 * @returns {import('./row.js').Row}
 */
function nextRow() {
  return {
${examples.map(([name, value]) => `    ${propertyName(name)}: ${value},`).join('\n')}
  }
}

const snowflake = connect({
  profilePath: process.env.SNOWFLAKE_PROFILE || fileURLToPath(new URL('profile.json', import.meta.url)),
})
try {
  // appendAll takes any iterable or async iterable, and waits while the buffer is full.
  const count = await snowflake.table(tables.${table}).appendAll(Array.from({ length: 10 }, nextRow))
  console.log(\`\${count} rows were acknowledged.\`)
} finally {
  await snowflake.close()
}
`
}

export function starterFiles(name: TableName, starter: Starter): ProjectFile[] {
  const { key, time, evolves } = starter
  const columns = Object.entries(starter.columns).map(([key, ddl]) => ({ entry: { key, ddl } }))
  const module = printModule([{ name, columns, key, time, evolves }])
  const about = '// To add a column or a table, add it here. Then run `snowfeed init` and `snowfeed deploy`.'
  const table = exportName(name[2], new Set())
  return [
    { path: MODULE_FILE, text: `${about}\n${module}\n`, isSource: true },
    { path: 'row.d.ts', text: rowType(table) },
    { path: 'producer.mjs', text: producer(table, starter) },
  ]
}
