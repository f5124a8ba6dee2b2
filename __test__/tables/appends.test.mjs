import assert from 'node:assert/strict'
import { once } from 'node:events'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { defineTable, fanOut } from 'snowfeed'
import { runProgram } from '../support/child.mjs'
import { startConnection } from '../support/connections.mjs'
import { captureLogs, emulate, range, rejection, thrown } from '../support/setup.mjs'
import { Orders, startDeclared } from './support.mjs'

const GOOD = { ORDER_ID: 'a1' }
const BAD = { ORDER_ID: 'a2', AMOUNT: 'hunter2' }

function assertMisfit(error, name) {
  assert.deepEqual([error.errorCode, error.column, error.outcome], ['InvalidArgument', 'AMOUNT', 'not-stored'], name)
  assert.match(error.message, /NUMBER\(10,2\)/, name)
  assert.doesNotMatch(inspect(error, { depth: null }), /hunter2/, name)
}

test('every append throws for a row that does not fit, from the line that made it, and keeps nothing', async (t) => {
  const { connection, channel, lines, emulator } = await startDeclared(t, Orders, { spool: {} })
  const { channel: named } = await connection.openChannel(Orders, { name: 'A' })
  const copy = connection.table('COPY')
  const both = fanOut({ copy, channel })
  const nested = fanOut({ copy, inner: fanOut({ channel, copy }, { route: () => ['copy', 'channel'] }) })
  const json = JSON.stringify(BAD)
  const appends = {
    row: () => channel.appendRow(BAD),
    rows: () => channel.appendRows([GOOD, BAD]),
    rowWithWait: () => channel.appendRowWithWait(BAD),
    rowsWithWait: () => channel.appendRowsWithWait([GOOD, BAD]),
    rowToSpool: () => channel.appendRowToSpool(BAD),
    rowsToSpool: () => channel.appendRowsToSpool([GOOD, BAD]),
    json: () => channel.appendJsonWithWait(json),
    jsonBytes: () => channel.appendJsonWithWait(Buffer.from(json)),
    namedRow: () => named.appendRow(BAD, '1'),
    namedRows: () => named.appendRows([GOOD, BAD], '1', '2'),
    namedJson: () => named.appendJson(json, '1'),
    namedWithWait: () => named.appendRowWithWait(BAD, '1'),
    fanOutRow: () => both.appendRow(BAD),
    fanOutRows: () => both.appendRowsWithWait([GOOD, BAD]),
    fanOutJson: () => both.appendJsonWithWait(json),
    fanOutOfOne: () => fanOut({ channel }).appendRow(BAD),
    nestedFanOut: () => nested.appendRow(BAD),
  }
  for (const [name, append] of Object.entries(appends)) {
    const error = thrown(append)
    assertMisfit(error, name)
    assert.match(error.stack, new RegExp(`at ${name} \\(.*appends\\.test\\.mjs`), name)
  }
  assertMisfit(await rejection(channel.appendAll([BAD])))
  for (const chunk of [BAD, `${json}\n`]) assertMisfit((await once(channel.createWriteStream().end(chunk), 'error'))[0])
  await both.appendRowWithWait(GOOD)
  await connection.close()
  assert.deepEqual([lines(), emulator.rows('COPY')], [['{"ORDER_ID":"a1"}'], [GOOD]])
})

test('a nested fan-out with a declared leg asks its route once for each row', async (t) => {
  const { connection, channel, lines } = await startDeclared(t)
  const seen = new Set()
  const route = ({ ORDER_ID }) => (seen.has(ORDER_ID) ? [] : seen.add(ORDER_ID) && ['channel'])
  const copy = connection.table('COPY')
  const outer = fanOut({ copy, middle: fanOut({ copy, inner: fanOut({ channel }, { route }) }) })
  await outer.appendRowWithWait({ ORDER_ID: 'a' })
  await outer.appendRowsWithWait([{ ORDER_ID: 'a' }, { ORDER_ID: 'b' }])
  await outer.appendAll([{ ORDER_ID: 'c' }])
  assert.deepEqual(lines(), ['{"ORDER_ID":"a"}', '{"ORDER_ID":"b"}', '{"ORDER_ID":"c"}'])
})

describe('keys', () => {
  test('match in any case and order, and are sent as they were declared', async (t) => {
    const table = defineTable('T', { id: 'INT NOT NULL', '"Größe"': 'INT', 'two words': 'INT', ['__proto__']: 'INT' })
    const { channel, lines } = await startDeclared(t, table)
    channel.appendRow({ 'TWO WORDS': 3, GRÖßE: 2, Id: 1, method() {}, later: undefined })
    await channel.appendJsonWithWait('{"ID":4,"__proto__":5}')
    assert.deepEqual(lines(), ['{"two words":3,"Größe":2,"id":1}', '{"id":4,"__proto__":5}'])
  })

  test('are refused if two name one column, or none names a required one', async (t) => {
    const { channel } = await startDeclared(t)
    for (const row of [
      { ORDER_ID: 'a', order_id: 'b' },
      { order_id: 'a', ORDER_ID: 'b' },
      {},
      { ORDER_ID: undefined },
    ]) {
      assert.throws(() => channel.appendRow(row), { errorCode: 'InvalidArgument', column: 'ORDER_ID' })
    }
    assert.throws(() => channel.appendRows([GOOD, {}]), {
      message: /^rows\[1\]\.ORDER_ID is missing.*VARCHAR NOT NULL/,
    })
  })

  test('with no column are refused, naming the nearest', async (t) => {
    const { channel } = await startDeclared(t)
    for (const [key, nearest] of [
      ['AMUONT', 'AMOUNT'],
      ['placedAt', 'PLACED_AT'],
      ['constructor', '\\w+'],
    ]) {
      const message = new RegExp(`SHOP.PUBLIC.ORDERS. The nearest is ${nearest}\\.`)
      assert.throws(() => channel.appendRow({ ...GOOD, [key]: null }), { column: key, message })
    }
  })

  test("with no column are sent unchecked with 'keep', and the others are still checked", async (t) => {
    const { channel, lines } = await startDeclared(t, defineTable('T', { A: 'BOOLEAN' }, { unknownKeys: 'keep' }))
    assert.throws(() => channel.appendRow({ b: 1, a: 2 }), { column: 'A' })
    channel.appendRow({ b: null, a: 1, c: { a: 1 } })
    await channel.appendJsonWithWait('{"n":1.50,"a":0}')
    assert.deepEqual(lines(), ['{"b":null,"A":true,"c":{"a":1}}', '{"n":1.50,"A":false}'])
  })
})

test('JSON text is converted, and keeps every digit', async (t) => {
  const table = defineTable('T', { N: 'NUMBER', AT: 'TIMESTAMP_NTZ', V: 'VARIANT', W: 'VARIANT', S: 'VARCHAR(4)' })
  const { channel, lines } = await startDeclared(t, table)
  const nested = '{"a,":[1.10,"}\\"\\\\",12345678901234567890123]}'
  await channel.appendJsonWithWait('{ "\\u004e": 1 }')
  await channel.appendJsonWithWait(
    `{"N":"x", "at":1769902200120,\n"V":${nested},"W":null,"S":"\\u00e9\\n","N":${'9'.repeat(38)}}`,
  )
  assert.deepEqual(lines(), [
    '{"N":1}',
    `{"N":${'9'.repeat(38)},"AT":"2026-01-31T23:30:00.120Z","V":${nested},"S":"é\\n"}`,
  ])
  for (const json of ['{"N":1.5}', '{"N":[1]}', '{"S":[1,22]}', '{"S":12345}', '{"AT":{}}']) {
    assert.throws(() => channel.appendJsonWithWait(json), { column: /"(\w+)"/.exec(json)[1] })
  }
})

test('a row of a class, a Map and a getter that appends are checked like any other', async (t) => {
  const { channel, lines } = await startDeclared(t)
  channel.appendRow(
    new (class {
      ORDER_ID = 'class'
    })(),
  )
  channel.appendRow(new Map([['order_id', 'map']]))
  const appendWithin = () => channel.appendRow({ ORDER_ID: 'inner', AMOUNT: 1 }) ?? 2
  await channel.appendRowWithWait(
    Object.defineProperty({ ORDER_ID: 'outer' }, 'AMOUNT', { get: appendWithin, enumerable: true }),
  )
  await channel.waitForFlush()
  assert.deepEqual(
    lines().map((line) => JSON.parse(line).ORDER_ID),
    ['class', 'map', 'outer', 'inner'],
  )
})

test('a problem deep in a value names its column', async (t) => {
  const { channel } = await startDeclared(t)
  const message = /^row\.items\[0\]\.at is an invalid Date/
  assert.throws(() => channel.appendRow({ ...GOOD, items: [{ at: new Date(Number.NaN) }] }), {
    column: 'ITEMS',
    message,
  })
})

test('bytes follow the format of the pipe', async (t) => {
  const { channel, lines } = await startDeclared(t, defineTable('T', { B: 'BINARY' }), {
    properties: { binary_input_format: 'HEX' },
  })
  await channel.appendRowWithWait({ B: Buffer.from('hi') })
  assert.deepEqual(lines(), ['{"B":"6869"}'])
})

test('a table of 5,000 columns, which is more than the cache of keys holds, lands whole', async (t) => {
  const entries = (valueAt) => Object.fromEntries(range(5000).map((index) => [`C${index}`, valueAt(index)]))
  const { channel, emulator } = await startDeclared(
    t,
    defineTable(
      'T',
      entries(() => 'INT NOT NULL'),
    ),
  )
  const row = entries((index) => index)
  await channel.appendRowsWithWait([row, row])
  assert.deepEqual(emulator.rows('T'), [row, row])
})

describe('on one connection', () => {
  test('a definition, a copy of it and its name give one channel, which checks rows', async (t) => {
    const logs = captureLogs(t)
    const { connection, channel } = await startDeclared(t)
    assert.equal(connection.table(structuredClone(Orders)), channel)
    assert.equal(connection.table('shop.public.orders'), channel)
    const { channel: named } = await connection.openChannel('SHOP.PUBLIC.ORDERS', { name: 'A' })
    for (const each of [channel, named]) assertMisfit(thrown(() => each.appendRow(BAD)))
    assert.deepEqual(logs, [])
  })

  test('a changed definition replaces the first, with one warning', async (t) => {
    const logs = captureLogs(t)
    const { connection, channel } = await startDeclared(t)
    const wider = defineTable(Orders.name, { ...Orders.columns, NOTE: 'TEXT' })
    for (const definition of [wider, Orders, wider]) connection.table(definition)
    await channel.appendRowWithWait({ ...GOOD, NOTE: 'a' })
    assert.deepEqual(
      logs.map(({ level, fields }) => [level, fields.table]),
      [['warn', 'SHOP.PUBLIC.ORDERS']],
    )
  })

  test('other tables stay unchecked, and anything else as a table is refused', async (t) => {
    const { connection, emulator } = await startConnection(t)
    connection.table(Orders).appendRow(GOOD)
    await connection.table('OTHER').appendRowWithWait(BAD)
    assert.deepEqual(emulator.rows('OTHER'), [BAD])
    for (const table of [{}, null, [], { name: 'T' }])
      assert.throws(() => connection.table(table), { errorCode: 'InvalidArgument' })
  })
})

test('it works where code cannot be generated from strings', async (t) => {
  const emulator = await emulate(t)
  const options = { execArgv: ['--disallow-code-generation-from-strings'] }
  const { code, stdout, stderr } = await runProgram(t, 'declared.mjs', { properties: emulator.properties }, options)
    .exited
  assert.deepEqual(
    [code, stdout, emulator.rows('EVENTS')],
    [0, 'AT\n', [{ ID: 1, AT: '1973-03-03T09:46:40.000Z' }]],
    stderr,
  )
})
