// The client's checks and the emulator's columns were written apart, so each tests the other.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import fc from 'fast-check'
import { defineTable } from 'snowfeed'
import { openInSchema } from '../support/connections.mjs'
import { emulate } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'
import { MEANINGS, meaningOf, REFUSED } from './meanings.mjs'

const seed = Number(process.env.SEED ?? 1)

/** Declares one column for each type, and gives a declared and an undeclared channel for that table. */
async function startTable(t, types) {
  const columnOf = (type) => `C${types.indexOf(type)}`
  const table = defineTable('DB.PUBLIC.T', {
    ID: 'INT NOT NULL',
    ...Object.fromEntries(types.map((type) => [columnOf(type), type])),
  })
  const emulator = await emulate(t, { tables: [table] })
  const [declared, undeclared] = [table, table.name].map((each) =>
    openInSchema(t, emulator.properties).connection.table(each),
  )
  const byId = () => new Map(emulator.rows('T').map((row) => [row.ID, row]))
  return { emulator, declared, undeclared, byId, columnOf, validate: table['~standard'].validate }
}

function isRefused(append, column) {
  try {
    append()
    return false
  } catch (error) {
    assert.deepEqual([error.errorCode, error.column], ['InvalidArgument', column], error.stack)
    return true
  }
}

for (const [name, arbitrary] of Object.entries(MEANINGS)) {
  test(`a declared ${name} is stored with the value that was meant, or refused as documented`, async (t) => {
    const cases = fc.sample(arbitrary, { seed, numRuns: name === 'number' ? sized(1000, 3000) : sized(200, 600) })
    const { emulator, declared, byId, columnOf } = await startTable(t, [...new Set(cases.map(({ type }) => type))])
    const refusals = cases.map(({ type, value }, ID) =>
      isRefused(() => declared.appendRow({ ID, [columnOf(type)]: value }), columnOf(type)),
    )
    await declared.waitForFlush()
    assert.deepEqual(emulator.rejectedRows('T'), [])
    const rows = byId()
    for (const [id, { type, value, meant }] of cases.entries()) {
      const found = refusals[id] ? REFUSED : meaningOf(type, rows.get(id)[columnOf(type)])
      assert.deepEqual(found, meant, `${inspect(value)} as ${type} gave ${inspect(found)}, not ${inspect(meant)}`)
    }
    assert.ok(rows.size > cases.length / 5)
  })
}

const isDigits = (value) => ['number', 'bigint'].includes(typeof value) || /^\s*[+-]?\d+\s*$/.test(value)
const isEpochOrShortYear = (value) => isDigits(value) || /^\s*\d\d?-\d|[/-]\d\d?(?: |$)|[a-z] \d\d? \d+:/i.test(value)
const isNotFinite = (value) => typeof value === 'number' && !Number.isFinite(value)

/** By type: the values that Snowflake would store, but not as they were meant. It drops every other refused value. */
const WOULD_CHANGE = {
  'NUMBER(5,2)': isNotFinite,
  'INT NOT NULL DEFAULT 0': (value) => !Number.isInteger(Number(value)) || /\.\d*[1-9]|e-/i.test(value),
  FLOAT: () => false,
  'VARCHAR(8)': isNotFinite,
  BOOLEAN: isNotFinite,
  DATE: isEpochOrShortYear,
  TIME: (value) => isDigits(value),
  TIMESTAMP_NTZ: isEpochOrShortYear,
  TIMESTAMP_TZ: isEpochOrShortYear,
  VARIANT: () => false,
  OBJECT: isNotFinite,
  ARRAY: (value) => !Array.isArray(value),
  'BINARY(4)': (value) => typeof value !== 'object' || value instanceof Date,
  'VECTOR(INT, 2)': isNotFinite,
  GEOGRAPHY: () => false,
}

const NEAR_MISSES = [
  '2024-02-29T23:59:59.5+05:30',
  '12/31/1999 1:02:03',
  '17-DEC-1980',
  '11:59:59.25 PM',
  '-123.45e1',
  '1700000000000',
  '{"a":[1]}',
  'Thu, 21 Dec 2000 16:01:07 +0200',
  '-Infinity',
  'off',
]
const nearMiss = fc
  .tuple(
    fc.constantFrom(...NEAR_MISSES),
    fc.nat(32),
    fc.nat(12),
    fc.string({ unit: fc.constantFrom(...'0369-+:.TZ /e'), maxLength: 2 }),
  )
  .map(([text, at, length, put]) => text.slice(0, at) + put + text.slice(at + (length > 9 ? 99 : length % 3)))
const anything = fc.oneof(
  nearMiss,
  nearMiss,
  fc.anything({ maxDepth: 1, maxKeys: 2, withBigInt: true, withSet: true, withTypedArray: true }),
  fc.date({ noInvalidDate: true }),
  fc.integer({ min: -2, max: 1200 }),
)

test('any value in any column is stored if it is taken, and is refused only if Snowflake would drop or change it', async (t) => {
  const types = Object.keys(WOULD_CHANGE)
  const { emulator, declared, undeclared, byId, columnOf, validate } = await startTable(t, types)
  const cases = fc
    .sample(anything, { seed, numRuns: sized(500, 1500) })
    .flatMap((value) => types.map((type) => ({ type, value })))
  const refusals = cases.map(({ type, value }, ID) => {
    const row = { ID, [columnOf(type)]: value }
    const refused = isRefused(() => declared.appendRow(row), columnOf(type))
    assert.equal(validate(row).issues !== undefined, refused, inspect(row))
    if (refused) undeclared.appendRow(row)
    return refused
  })
  await Promise.all([declared.waitForFlush(), undeclared.waitForFlush()])
  const rows = byId()
  const wrong = cases.filter(({ type, value }, id) =>
    refusals[id] ? rows.has(id) && !WOULD_CHANGE[type](value) : !rows.has(id),
  )
  assert.deepEqual(wrong.slice(0, 20), [])
  assert.ok(emulator.rejectedRows('T').length > cases.length / 4 && rows.size > cases.length / 4)
})

test('JSON text is checked and converted like the row that it spells', async (t) => {
  const types = Object.keys(WOULD_CHANGE)
  const { declared, byId, columnOf } = await startTable(t, types)
  const texts = fc
    .sample(fc.oneof(nearMiss, fc.jsonValue({ maxDepth: 1 })), { seed, numRuns: 300 })
    .map((value) => JSON.stringify(value))
  const cases = texts.flatMap((text) => types.map((type) => [columnOf(type), text]))
  const appends = []
  for (const [index, [column, text]] of cases.entries()) {
    const asRow = isRefused(() => declared.appendRow({ ID: 2 * index, [column]: JSON.parse(text) }), column)
    const asText = isRefused(
      () => appends.push(declared.appendJsonWithWait(`{"ID":${2 * index + 1},"${column}":${text}}`)),
      column,
    )
    assert.equal(asText, asRow, `${text} in ${column}`)
  }
  await Promise.all([declared.waitForFlush(), ...appends])
  const rows = byId()
  for (const [index, [column, text]] of cases.entries()) {
    assert.deepEqual(rows.get(2 * index + 1)?.[column], rows.get(2 * index)?.[column], `${text} in ${column}`)
  }
})
