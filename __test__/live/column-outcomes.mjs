// Streams every case into scratch tables of an account, and reads back what became of each.
import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { createTableClient } from 'snowfeed'
// The package has no public way to run SQL, and only its own sign-in reads every kind of profile.
import core from '../../dist/core.js'
import { sqlApi, statementRunner } from '../emulator/sql.mjs'
import { CASES, NO_COLUMN, NULL, REJECTED, TABLES } from './column-cases.mjs'

const COMMIT_TIMEOUT_MS = 120_000
const POLL_MS = 2000
const FAILED = 'not tried, because a statement failed'
const LOST = 'neither stored nor rejected'

/** The SQL API's seconds since 1970, as ISO text with no zone. */
function isoText(cell) {
  const [whole, fraction = ''] = cell.split('.')
  const total = BigInt(whole + fraction.padEnd(9, '0'))
  const nanos = ((total % 10n ** 9n) + 10n ** 9n) % 10n ** 9n
  const seconds = new Date(Number((total - nanos) / 10n ** 6n)).toISOString().slice(0, -5)
  return seconds + `.${String(nanos).padStart(9, '0')}`.replace(/\.?0+$/, '')
}

/** The first match says how to write a cell so that it is readable, and equal whenever the values are. */
const FORMATS = [
  [/^(NUMBER|BOOLEAN|BINARY)/, String],
  [/^FLOAT/, (cell) => String(Number(cell.replace(/inf(inity)?/i, 'Infinity')))],
  [/^VARCHAR/, JSON.stringify],
  [/^DATE/, (cell) => isoText(String(cell * 86_400)).slice(0, 10)],
  [/^TIME$/, (cell) => isoText(cell).slice(11)],
  [/^TIMESTAMP_NTZ/, isoText],
  [/^TIMESTAMP_LTZ/, (cell) => `${isoText(cell)}Z`],
  [/^TIMESTAMP_TZ/, (cell) => `${isoText(cell.split(' ')[0])}Z at offset ${cell.split(' ')[1] - 1440}`],
  [/^/, (cell) => JSON.stringify(JSON.parse(cell))],
]

function describeCell(cell, type = '') {
  if (cell === undefined) return NO_COLUMN
  if (cell === null) return NULL
  try {
    return FORMATS.find(([pattern]) => pattern.test(type))[1](cell)
  } catch {
    return cell
  }
}

function createStatement(name, { columns, unknownKeys }) {
  const list = Object.entries({ CASE_ID: 'NUMBER', ...columns }).map((column) => column.join(' '))
  const evolution = `ENABLE_SCHEMA_EVOLUTION = ${unknownKeys === 'keep' ? 'TRUE' : 'FALSE'}`
  return `CREATE TABLE ${name} (${list.join(', ')}) ${evolution} ERROR_LOGGING = TRUE`
}

async function stream(options, cases) {
  const client = await createTableClient(options)
  try {
    const channel = await client.getElasticChannel()
    await Promise.all(cases.map(({ json }) => channel.appendJsonWithWait(json)))
  } finally {
    await client.close({ waitForFlush: false })
  }
}

async function readBack(run, name, cases) {
  const stored = await run(`SELECT * FROM ${name}`)
  const rejected = await run(`SELECT ERROR_DATA:"$1"::STRING AS PAYLOAD FROM ERROR_TABLE(${name})`)
  return cases.map(({ id, table, column }) => {
    const row = stored.find(({ CASE_ID }) => CASE_ID === String(id))
    if (row) return describeCell(row[column], TABLES[table].columns[column])
    return rejected.some(({ PAYLOAD }) => new RegExp(`"CASE_ID": *${id}\\b`).test(PAYLOAD)) ? REJECTED : LOST
  })
}

async function tryTable(run, options, table, cases) {
  const name = [options.dbName, options.schemaName, options.tableName].join('.')
  await run(createStatement(name, TABLES[table]))
  try {
    const refusal = await stream(options, cases).catch((error) => `refused with ${error.errorCode}: ${error.message}`)
    if (refusal) return cases.map(() => refusal)
    const deadline = Date.now() + COMMIT_TIMEOUT_MS
    for (;;) {
      const outcomes = await readBack(run, name, cases)
      if (!outcomes.includes(LOST) || Date.now() > deadline) return outcomes
      await delay(POLL_MS)
    }
  } finally {
    await run(`DROP TABLE IF EXISTS ${name}`)
  }
}

/** Gives the outcome of each case, by its id. `source` holds `profilePath` or `properties`. */
export async function readOutcomes({ source, dbName, schemaName, warehouse }) {
  const options = { ...source, retryTimeoutMs: 60_000 }
  const account = await core.openAccount(options)
  const { role } = account.identity
  const context = { warehouse, role: role?.startsWith('"') ? role.slice(1, -1) : role?.toUpperCase() }
  const run = statementRunner({
    post: (statement) => account.sqlApi('/api/v2/statements', { statement, ...context }),
    get: (handle, query) =>
      account.sqlApi(`/api/v2/statements/${handle}${query ? `?${new URLSearchParams(query)}` : ''}`),
  })
  const prefix = `SNOWFEED_TYPES_${randomBytes(6).toString('hex')}`
  const outcomes = []
  await Promise.all(
    Object.keys(TABLES).map(async (table) => {
      const cases = CASES.filter((each) => each.table === table)
      const tableName = `${prefix}_${table}`.toUpperCase()
      const failed = (error) => cases.map(() => `${FAILED}: ${error.message}`)
      const found = await tryTable(run, { ...options, dbName, schemaName, tableName }, table, cases).catch(failed)
      for (const [at, { id }] of cases.entries()) outcomes[id] = found[at]
    }),
  )
  account.close()
  return outcomes
}

/** Creates the database that an emulator lacks, and then treats it as any account. */
export async function readEmulatorOutcomes(emulator) {
  await sqlApi(emulator).run('CREATE DATABASE IF NOT EXISTS DB')
  return readOutcomes({ source: { properties: emulator.properties }, dbName: 'DB', schemaName: 'PUBLIC' })
}

/** A paragraph for each case whose outcomes differ. */
export function differences(account, emulator) {
  return CASES.filter(({ id }) => account[id] !== emulator[id] || account[id].startsWith(FAILED)).map(
    ({ id, label }) => `${label}\n  account:  ${account[id]}\n  emulator: ${emulator[id]}`,
  )
}
