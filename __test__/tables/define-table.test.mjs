import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { defineTable } from 'snowfeed'
import { startConnection } from '../support/connections.mjs'
import { range, temporaryDirectory, thrown } from '../support/setup.mjs'
import { ROOT } from '../support/snippets.mjs'
import { Orders } from './support.mjs'
import { BAD_TYPES, GOOD_TYPES } from './type-spellings.mjs'

const validate = (table, row) => table['~standard'].validate(row)

describe('a column type', () => {
  test('is read in every spelling, with its NOT NULL and its default', () => {
    for (const [type, { value, isRequired = false, isNotNull = isRequired }] of Object.entries(GOOD_TYPES)) {
      const table = defineTable('T', { V: type })
      const takes = (row) => validate(table, row).issues === undefined
      const answers = [takes({ V: new Function(`return ${value}`)() }), takes({}), takes({ V: null })]
      assert.deepEqual(answers, [true, !isRequired, !isNotNull], type)
    }
  })

  test('is read by the emulator in the same way', async (t) => {
    const types = Object.keys(GOOD_TYPES)
    const tables = types.map((type, index) => defineTable(`T${index}`, { V: type }))
    const { connection, emulator } = await startConnection(t, { emulator: { tables } })
    await Promise.all(tables.map(({ name }) => connection.table(name).appendRowWithWait({})))
    const required = types.filter((_, index) => emulator.rejectedRows(`T${index}`).length > 0)
    assert.deepEqual(
      required,
      types.filter((type) => GOOD_TYPES[type].isRequired),
    )
  })

  test('with a typo is a ConfigError that names the column', () => {
    const outOfRange = ['NUMBER(39)', 'NUMBER(5,6)', 'VARCHAR(0)', 'TIME(10)', 'VECTOR(FLOAT, 0)', 'NUMBER(1.5)']
    const badDefaults = ["TEXT DEFAULT 'open", 'INT DEFAULT 1; DROP TABLE T', 'INT DEFAULT (1', 'INT DEFAULT 1 NOT NUL']
    for (const type of [...BAD_TYPES, ...outOfRange, ...badDefaults, 5, null, { type: 'INT' }]) {
      const error = thrown(() => defineTable('D.S.T', { ID: 'INT', AMOUNT: type }))
      assert.deepEqual([error.errorCode, error.column], ['ConfigError', 'AMOUNT'], inspect(type))
      assert.match(error.message, /"AMOUNT" of D\.S\.T/)
    }
    assert.throws(() => defineTable('T', { A: 'VARCAHR(5) NOT NULL' }), /The nearest is VARCHAR\./)
  })
})

test('a wrong name, list of columns or option is a ConfigError that says which', () => {
  const columns = { ID: 'INT', AT: 'DATE' }
  for (const [args, message] of [
    [['', columns], /name/],
    [['A.B.C.D', columns], /DB\.SCHEMA\.TABLE/],
    [['T'], /columns of T/],
    [['T', {}], /columns of T/],
    [['T', ['INT']], /columns of T/],
    [['T', { id: 'INT', '"ID"': 'INT' }], /only in case/],
    [['T', { '': 'INT' }], /1 to 255/],
    [['T', columns, 'ID'], /options/],
    [['T', columns, { key: 'IDD' }], /The nearest is ID\./],
    [['T', columns, { key: ['ID'] }], /one column/],
    [['T', columns, { time: 'ID' }], /date or a timestamp/],
    [['T', columns, { unknownKeys: 'drop' }], /'refuse' or 'keep'/],
    [['T', columns, { unknownKey: 'keep' }], /Did you mean unknownKeys/],
  ]) {
    assert.throws(() => defineTable(...args), { errorCode: 'ConfigError', message })
  }
})

test('a definition is plain data, and later changes to its input do not reach it', () => {
  const columns = { id: 'INT', '"at"': 'DATE' }
  const table = defineTable('T', columns, { key: 'ID', time: 'at' })
  columns.id = 'TEXT'
  const data = { name: 'T', columns: { id: 'INT', '"at"': 'DATE' }, key: 'id', time: '"at"', unknownKeys: 'refuse' }
  assert.deepEqual([JSON.parse(JSON.stringify(table)), structuredClone(table)], [data, data])
})

test('a definition loads and validates without the addon', (t) => {
  const dir = temporaryDirectory(t)
  for (const name of ['index.js', 'core.js']) cpSync(join(ROOT, 'dist', name), join(dir, name))
  const program = `
    const { defineTable, metricsText } = require('./index.js')
    const { validate } = defineTable('T', { A: 'VARCHAR(9)', O: 'OBJECT', V: 'VARIANT' })['~standard']
    const good = validate({ A: { n: 1n }, O: '{"a":1}', V: 'x'.repeat(9e6) })
    require('node:assert').throws(metricsText)
    console.log(good.issues, validate({ A: { n: 12345n } }).issues.length)`
  assert.equal(execFileSync(process.execPath, ['-e', program], { cwd: dir, encoding: 'utf8' }), 'undefined 1\n')
})

describe('as a Standard Schema', () => {
  test('it gives a good row back', () => {
    const row = { ORDER_ID: 'a1', PLACED_AT: new Date() }
    const { version, vendor } = Orders['~standard']
    assert.deepEqual([version, vendor, validate(Orders, row)], [1, 'snowfeed', { value: row }])
  })

  test('it names every wrong column, and no value', () => {
    const { issues, value } = validate(Orders, { AMOUNT: 'hunter2', placed_at: 'hunter2', ITEM: ['hunter2'] })
    assert.deepEqual(
      [value, issues.map(({ path }) => path)],
      [undefined, [['AMOUNT'], ['placed_at'], ['ITEM'], ['ORDER_ID']]],
    )
    assert.match(issues[0].message, /NUMBER\(10,2\)/)
    assert.doesNotMatch(inspect(issues), /hunter2/)
  })

  test('it refuses what an append would refuse on any table, and never throws', () => {
    const cycle = []
    cycle.push(cycle)
    const getter = { get: () => assert.fail(), enumerable: true }
    for (const row of [
      ...[null, undefined, 'text', [], Promise.resolve({})],
      ...[cycle, [new Date(Number.NaN)], ['x'.repeat(2 ** 24)]].map((ITEMS) => ({ ORDER_ID: 'a', ITEMS })),
      Object.defineProperty({}, 'ORDER_ID', getter),
    ]) {
      assert.equal(validate(Orders, row).issues.length > 0, true)
    }
  })

  test('it lists at most 100 issues, and looks for the nearest column for three', () => {
    const row = Object.fromEntries(range(10_000).map((index) => [`KEY_${index}`, 1]))
    const { issues } = validate(Orders, row)
    assert.deepEqual([issues.length, issues.filter(({ message }) => /nearest/.test(message)).length], [100, 3])
  })
})
