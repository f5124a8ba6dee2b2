// Values that JSON.stringify would spoil without a word. None may throw on a table that is not declared.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { runInNewContext } from 'node:vm'
import { defineTable } from 'snowfeed'
import { mockClickHouse } from '../support/clickhouse.mjs'
import { startConnection } from '../support/connections.mjs'
import { captureLogs, range, start } from '../support/setup.mjs'

class Halves {
  constructor(low, high, text) {
    Object.assign(this, { low, high })
    if (text) Object.defineProperty(this, 'toString', { value: text })
  }
}

class Private {
  #card = 'hunter2'
  get card() {
    return this.#card
  }
}

async function sent(t, rows) {
  const logs = captureLogs(t)
  const { channel, lines } = await start(t)
  await channel.appendRowsWithWait(rows)
  return { lines: lines(), logs, fields: logs.map(({ fields }) => fields.field) }
}

test('a list of entries is sent as an object, and a pattern as its text', async (t) => {
  const headers = new Headers([
    ['Accept', 'a'],
    ['set-cookie', 'x=1'],
    ['set-cookie', 'y=2'],
  ])
  const form = new FormData()
  form.set('a', '1')
  const query = new URLSearchParams('q=1&q=2&q=3&__proto__=4')
  const { lines, logs } = await sent(t, [{ headers, query, form, none: new Headers(), pattern: /a+/g }, form])
  const first = '{"headers":{"accept":"a","set-cookie":["x=1","y=2"]},"query":{"q":["1","2","3"],"__proto__":"4"}'
  assert.deepEqual([lines, logs], [[`${first},"form":{"a":"1"},"none":{},"pattern":"/a+/g"}`, '{"a":"1"}'], []])
})

test('two halves are sent as digits only if the object prints as them', async (t) => {
  const long = new Halves(-1, 0x7fffffff, () => '9223372036854775807')
  const others = [new Halves(1, 2), new Halves(1, 2, () => '1-2'), new Halves(1, 2, assert.fail), { low: 1, high: 2 }]
  const { lines } = await sent(t, [{ ids: [long] }, ...others.map((v) => ({ v })), long, /row/])
  const kept = others.map(() => '{"v":{"low":1,"high":2}}')
  assert.deepEqual(lines, ['{"ids":[9223372036854775807]}', ...kept, '{"low":-1,"high":2147483647}', '{}'])
})

test('an object that hides its data is sent as before, with one warning for each field', async (t) => {
  const row = {
    user: new Private(),
    nested: { list: [{ body: Promise.resolve() }, { body: new Blob(['a']) }] },
    weak: new WeakMap(),
    inherited: Object.create({ a: 1 }),
    unlisted: Object.defineProperty({}, 'a', { value: 1 }),
  }
  const { lines, logs, fields } = await sent(t, [row, row, new Private()])
  assert.deepEqual(lines, [JSON.stringify(row), JSON.stringify(row), '{}'])
  assert.deepEqual(fields, ['user', 'nested.list.body', 'weak', 'inherited', 'unlisted', ''])
  assert.deepEqual([logs[0].level, /\(Private\)/.test(logs[0].message)], ['warn', true])
  assert.doesNotMatch(inspect(logs), /hunter2/)
})

test('an object that is really empty gets no warning', async (t) => {
  const empty = [{}, Object.create(null), runInNewContext('({})'), new Map(), { a: undefined }, [], new Set()]
  assert.deepEqual((await sent(t, [{ empty }, {}])).logs, [])
})

test('NaN and the infinities are sent as null, with one warning for each field', async (t) => {
  const list = range(1000).map(() => ({ x: NaN, y: 1 }))
  const row = { x: NaN, list, a: { x: Infinity }, floats: new Float32Array([-Infinity, NaN]), boxed: Object(NaN) }
  const { lines, fields } = await sent(t, [row, row])
  assert.deepEqual(fields, ['x', 'list.x', 'a.x', 'floats', 'boxed'])
  assert.match(lines[1], /^\{"x":null,.*"a":\{"x":null\},"floats":\[null,null\],"boxed":null\}$/)
})

test('ever new keys do not flood the log', async (t) => {
  const { logs } = await sent(
    t,
    range(5000).map((id) => ({ byId: { [`k${id}`]: NaN } })),
  )
  assert.equal(logs.length, 100)
})

test('a nested key that looks like data stays out of the log', async (t) => {
  const { fields } = await sent(t, [{ 'unit price': NaN, scores: { 'alice@example.com': NaN, 4111: NaN } }])
  assert.deepEqual(fields, ['unit price', 'scores.*'])
})

test('a refused row causes no warning, and leaves none for the next', async (t) => {
  const logs = captureLogs(t)
  const { channel } = await start(t)
  assert.throws(() => channel.appendRow({ x: NaN, at: new Date(NaN) }))
  await channel.appendRowWithWait({ y: 1 })
  assert.deepEqual(logs, [])
})

test('each table warns for itself, within declared columns and on other destinations too', async (t) => {
  const logs = captureLogs(t)
  const { connection } = await startConnection(t)
  const { channel: named } = await connection.openChannel('A', { name: 'N' })
  const declared = connection.table(defineTable('B', { V: 'VARIANT', F: 'FLOAT' }))
  const house = await (await mockClickHouse(t)).open()
  for (const channel of [named, connection.table('A'), declared, house]) channel.appendRow({ V: { x: NaN } })
  declared.appendRow({ F: NaN })
  const places = logs.map(({ fields }) => `${fields.table ?? fields.client} ${fields.field}`)
  assert.deepEqual(places, ['DB.PUBLIC.A V.x', 'DB.PUBLIC.B V.x', 'clickhouse:events V.x'])
})
