import type { TableName } from '../../sql/names'
import { identifier } from '../../sql/quote'
import type { Field } from './source'

function stringLiteral(text: string): string {
  const escaped = JSON.stringify(text).replace(/[\x85\u2028\u2029]/g, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  })
  return text.includes("'") ? escaped : `'${escaped.slice(1, -1).replaceAll('\\"', '"')}'`
}

function propertyName(name: string): string {
  // In an object literal, a plain __proto__ sets the prototype.
  if (name === '__proto__') return `[${stringLiteral(name)}]`
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : stringLiteral(name)
}

export function rowType(fields: Field[]): string {
  const lines = fields.map(({ name, type, isOptional }) => `  ${propertyName(name)}${isOptional ? '?' : ''}: ${type}`)
  return `/** One row of the table. Snowflake adds a column for a field that it has not seen. */
export interface Row {
${lines.join('\n')}
}
`
}

export function producer([database, schema, table]: TableName, fields: Field[], hasKey: boolean): string {
  const lines = fields.flatMap(({ name, example }) => (example ? `    ${propertyName(name)}: ${example},` : []))
  const random = ['randomInt', 'randomUUID'].find((name) => fields.some(({ example }) => example?.startsWith(name)))
  const advice = hasKey
    ? '\n * Give an event its id once, when it happens, so that every copy of it has the same one.'
    : ''
  return `// @ts-check
// Sends a few made-up rows: node producer.mjs
${random ? `import { ${random} } from 'node:crypto'\n` : ''}import { fileURLToPath } from 'node:url'
import { createTableClient } from 'snowfeed'

/** @typedef {import('./row.js').Row} Row */

/**
 * Replace this with your own events.${advice}
 * @returns {Row}
 */
function nextRow() {
  return {
${lines.join('\n')}
  }
}

const client = await createTableClient({
  dbName: ${stringLiteral(identifier(database))},
  schemaName: ${stringLiteral(identifier(schema))},
  tableName: ${stringLiteral(identifier(table))},
  profilePath: process.env.SNOWFLAKE_PROFILE || fileURLToPath(new URL('profile.json', import.meta.url)),
})
try {
  /** @type {import('snowfeed').StreamingIngestElasticChannel<Row>} */
  const channel = await client.getElasticChannel()
  // appendAll takes any iterable or async iterable, and waits while the buffer is full.
  const count = await channel.appendAll(Array.from({ length: 10 }, nextRow))
  console.log(\`\${count} rows were acknowledged.\`)
} finally {
  await client.close()
}
`
}
