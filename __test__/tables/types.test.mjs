// Compiles programs against the published declarations.
import assert from 'node:assert/strict'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { range, temporaryDirectory } from '../support/setup.mjs'
import { ROOT } from '../support/snippets.mjs'
import { ts } from '../support/typescript.mjs'
import { BAD_TYPES, GOOD_TYPES } from './type-spellings.mjs'

const HEAD = `
import { connect, defineTable, fanOut, type RowOf, type TableDefinition } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
const snowflake = connect()
export const Orders = defineTable('SHOP.PUBLIC.ORDERS', {
  ORDER_ID: 'VARCHAR NOT NULL',
  AMOUNT: 'NUMBER(10,2)',
  PLACED_AT: 'TIMESTAMP_NTZ NOT NULL',
  STATE: "VARCHAR NOT NULL DEFAULT 'new'",
  PAID: 'BOOLEAN',
  ITEMS: 'ARRAY',
  RECEIPT: 'BINARY',
  '"note"': 'VARCHAR',
}, { key: 'ORDER_ID', time: 'PLACED_AT' })
const orders = snowflake.table(Orders)
const good = { ORDER_ID: 'a1', PLACED_AT: new Date() }
`

const parsed = new Map()

/** Parses each file once, because the libraries are most of a program and are the same in all. */
function sharingHost(options) {
  const host = ts.createCompilerHost(options)
  const getSourceFile = (path, ...rest) => {
    if (!parsed.has(path)) parsed.set(path, host.getSourceFile(path, ...rest))
    return parsed.get(path)
  }
  return { ...host, getSourceFile }
}

/** Gives each error as the line that has it and its message. Emitting declarations shows that a definition can be exported. */
function compile(t, lines) {
  const dir = temporaryDirectory(t)
  mkdirSync(join(dir, 'node_modules'))
  symlinkSync(ROOT, join(dir, 'node_modules/snowfeed'), 'junction')
  const source = HEAD + lines.join('\n')
  writeFileSync(join(dir, 'main.mts'), source)
  const settings = { strict: true, exactOptionalPropertyTypes: true, declaration: true, skipLibCheck: true }
  const { options } = ts.convertCompilerOptionsFromJson(
    {
      ...settings,
      module: 'node16',
      target: 'es2022',
      types: ['node'],
      typeRoots: [join(ROOT, 'node_modules/@types')],
    },
    dir,
  )
  const program = ts.createProgram([join(dir, 'main.mts')], options, sharingHost(options))
  const errors = ts.getPreEmitDiagnostics(program).map(({ file, start, messageText }) => ({
    line: source.split('\n')[file.getLineAndCharacterOfPosition(start).line],
    message: ts.flattenDiagnosticMessageText(messageText, ' '),
  }))
  return { errors, failedLines: [...new Set(errors.map(({ line }) => line))], work: program.getInstantiationCount() }
}

test('good rows compile', (t) => {
  const { errors } = compile(t, [
    'orders.appendRow(good)',
    "orders.appendRow({ ...good, AMOUNT: 1n, STATE: 'paid', PAID: 1, ITEMS: new Set([1]), note: 'x' })",
    "orders.appendRows([{ ...good, AMOUNT: '9.99', PLACED_AT: Date.now() }, { ...good, AMOUNT: null, PAID: undefined }])",
    "orders.appendRow({ ...good, AMOUNT: { toFixed: (digits?: number) => String(digits) }, RECEIPT: Buffer.from('a') })",
    'export const order: RowOf<typeof Orders> = good',
    'export const id: string = order.ORDER_ID',
    "const { channel } = await snowflake.openChannel(Orders, { name: 'A' })",
    "channel.appendRow(good, '1')",
    "const Refunds = defineTable('REFUNDS', { REFUND_ID: 'INT NOT NULL' })",
    'fanOut<RowOf<typeof Orders | typeof Refunds>>({ orders, refunds: snowflake.table(Refunds) }).appendRow({ REFUND_ID: 1 })',
    "fanOut({ orders, copy: snowflake.table('D.S.COPY') }).appendRow(good)",
    'await orders.appendAll([good], { onBadRow: (error, row) => console.log(error.column, row.ORDER_ID) })',
    'await startEmulator({ tables: [Orders] })',
    'export const all: TableDefinition[] = [Orders]',
    "snowflake.table(defineTable('T', { A: 'INT' }, { unknownKeys: 'keep' })).appendRow({ A: 1, ANY: 'thing' })",
    "snowflake.table(defineTable('T', {} as Record<string, string>)).appendRow({ ANY: 'thing' })",
    "const result = Orders['~standard'].validate(JSON.parse(''))",
    'if (!result.issues) orders.appendRow(result.value)',
  ])
  assert.deepEqual(errors, [])
})

test('a wrong type, a missing NOT NULL column and a misspelt key do not', (t) => {
  const lines = [
    'orders.appendRow({ ...good, ORDER_ID: 1 })',
    "orders.appendRow({ ...good, AMOUNT: 'ten' })",
    'orders.appendRow({ ...good, AMOUNT: true })',
    'orders.appendRow({ ...good, PAID: 2 })',
    "orders.appendRow({ ...good, ITEMS: '[1]' })",
    "orders.appendRow({ ...good, RECEIPT: 'cafe' })",
    'orders.appendRow({ ...good, STATE: null })',
    'orders.appendRow({ ...good, PLACED_AT: null })',
    "orders.appendRow({ ORDER_ID: 'a1' })",
    'orders.appendRows([{ PLACED_AT: new Date() }])',
    'orders.appendRow({ ...good, AMUONT: 1 })',
    "snowflake.openChannel(Orders, { name: 'A' }).then(({ channel }) => channel.appendRow({ ...good, AMUONT: 1 }))",
    "snowflake.table(defineTable('T', { A: 'INT' }, { unknownKeys: 'keep' })).appendRow({ A: 'one' })",
    "defineTable('T', { A: 'INT' }, { key: 'B' })",
    "defineTable('T', { A: 'INT' }, { unknownKeys: 'drop' })",
  ]
  assert.deepEqual(compile(t, lines).failedLines, lines)
})

test('the compiler reads each column type as defineTable does', (t) => {
  const append = (type, row) => `snowflake.table(defineTable('T', { V: ${JSON.stringify(type)} })).appendRow(${row})`
  const cases = Object.entries(GOOD_TYPES).flatMap(([type, { value, isRequired, isNotNull = isRequired }]) => [
    { line: append(type, `{ V: ${value} }`) },
    { line: append(type, '{}'), fails: isRequired },
    { line: append(type, '{ V: null }'), fails: isNotNull },
  ])
  for (const type of BAD_TYPES) cases.push({ line: `defineTable('T', { V: ${JSON.stringify(type)} })`, fails: true })
  const linesOf = (some) => some.map(({ line }) => line)
  const { failedLines, errors } = compile(t, linesOf(cases))
  assert.deepEqual(failedLines, linesOf(cases.filter(({ fails }) => fails)))
  assert.match(errors.at(-1).message, /not assignable to type .*a Snowflake type/)
})

test('the work of checking a table grows with its columns, and stays small at 200', (t) => {
  const workFor = (count) => {
    // No two columns share a type, so the compiler can reuse nothing.
    const typeOf = (index) => [`VARCHAR(${index + 1}) NOT NULL`, `NUMBER(38,2) DEFAULT ${index}`][index % 2]
    const columns = range(count).map((index) => `C${index}: '${typeOf(index)}'`)
    const row = range(count).map((index) => `C${index}: '1'`)
    const table = `snowflake.table(defineTable('T', { ${columns} }))`
    const { failedLines, work } = compile(t, [
      `const wide = ${table}`,
      `wide.appendRow({ ${row} })`,
      'wide.appendRow({})',
    ])
    assert.deepEqual(failedLines, ['wide.appendRow({})'])
    return work
  }
  const [few, hundred, twoHundred] = [2, 101, 200].map(workFor)
  assert.ok(twoHundred - hundred < 1.1 * (hundred - few), `${few}, ${hundred} and ${twoHundred} instantiations`)
  // The compiler gives up at five million.
  assert.ok(twoHundred - few < 100_000, `${twoHundred - few} instantiations`)
})
