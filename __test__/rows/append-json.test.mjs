import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runInNewContext } from 'node:vm'
import fc from 'fast-check'
import { fill, listen, MIB, outage, start } from '../support/setup.mjs'

const INVALID = { errorCode: 'InvalidArgument' }

test('digits, escapes and the order of keys are kept', async (t) => {
  const { channel, lines } = await start(t)
  const json = '{"z":12345678901234567890123,"1":1.10,"e":1E+400,"s":"\\u00e9 \\n é"}'
  await channel.appendJsonWithWait(json)
  assert.deepEqual(lines(), [json])
})

test('text over several lines is put on one', async (t) => {
  const { channel, lines } = await start(t)
  const row = { text: 'spaces  and\nbreaks stay', list: [1, { a: null }] }
  await channel.appendJsonWithWait(`\n ${JSON.stringify(row, null, '\t').replaceAll('\n', '\r\n')}\n`)
  assert.equal(lines().length, 1)
  assert.doesNotMatch(lines()[0], /[\r\n]/)
  assert.deepEqual(JSON.parse(lines()[0]), row)
})

test('of a repeated key the last value wins, at any depth and however it is spelt', async (t) => {
  const { channel, lines } = await start(t)
  await channel.appendJsonWithWait('{"a":1,"n":1.10,"\\u0061":{"b":[{"c":1,"c":2}],"a":3,"b":[{"c":4,"c":5.0}]}}')
  await channel.appendJsonWithWait('{"\\ud800":1,"\\ud801":2,"k":"k","K":["k","k"]}')
  assert.deepEqual(lines(), ['{"\\u0061":{"b":[{"c":5.0}],"a":3},"n":1.10}', '{"\\ufffd":2,"k":"k","K":["k","k"]}'])
})

test('text with repeated keys is sent as JSON.parse reads it', async (t) => {
  const { channel, lines } = await start(t)
  const key = fc.oneof(
    fc.constantFrom('""', '":"', '"\\""', '"é"'),
    fc.nat(60).map((number) => `"k${number}"`),
  )
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 2 }, fc.constantFrom('1', 'null', '"a:{"'), tie('object'), tie('array')),
    array: fc.array(tie('value'), { maxLength: 3 }).map((items) => `[${items}]`),
    object: fc
      .array(fc.tuple(key, tie('value')), { maxLength: 50, size: 'max' })
      .map((members) => `{ ${members.map((member) => member.join(' : ')).join(',\n')} }`),
  }))
  const texts = fc.sample(object, { seed: 1, numRuns: 60 })
  for (const text of texts) await channel.appendJsonWithWait(text)
  assert.deepEqual(
    lines(),
    texts.map((text) => JSON.stringify(JSON.parse(text))),
  )
})

test('bytes are taken from any view or realm, and captured during the call', async (t) => {
  const { channel, lines } = await start(t)
  const view = Buffer.from('..{"a":"é"}..').subarray(2, -2)
  const appends = [view, runInNewContext('new Uint8Array([123, 125])')].map((json) => channel.appendJsonWithWait(json))
  view.fill(0)
  await Promise.all(appends)
  assert.deepEqual(lines(), ['{"a":"é"}', '{}'])
})

test('it shares a batch and the handlers with other appends', async (t) => {
  const { channel, lines } = await start(t)
  const heard = listen(channel)
  channel.appendRow({ id: 0 }, 'row')
  await Promise.all([channel.appendJsonWithWait('{"id":1}', 'json'), channel.appendRowWithWait({ id: 2 })])
  assert.deepEqual(lines(), ['{"id":0}', '{"id":1}', '{"id":2}'])
  assert.deepEqual(heard.successes[0].appendTokens, ['row', 'json'])
})

test('anything but one JSON object is refused', async (t) => {
  const { channel, lines } = await start(t)
  const notObjects = ['', ' ', '[]', '1', 'null', '"{}"', '{}{}', '{}\n{}', '{} x']
  const malformed = ['{', '{"a":1,}', "{'a':1}", '{"a":01}', '{"a":NaN}', '{"a":"\\x"}', '{"a":"raw\nbreak"}']
  for (const json of [...notObjects, ...malformed]) {
    assert.throws(() => channel.appendJsonWithWait(json), INVALID, json)
    assert.throws(() => channel.appendJsonWithWait(Buffer.from(json)), INVALID, json)
  }
  for (const other of [undefined, null, 1, {}, Buffer.from('{"a":"\xff"}', 'latin1')]) {
    assert.throws(() => channel.appendJsonWithWait(other), INVALID)
  }
  await channel.appendJsonWithWait('{}')
  assert.deepEqual(lines(), ['{}'])
})

test('the limits of a row apply', async (t) => {
  const { channel } = await start(t)
  assert.throws(() => channel.appendJsonWithWait(`{"a":"${'x'.repeat(15 * MIB)}"}`), INVALID)
  assert.throws(() => channel.appendJsonWithWait(`{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`), INVALID)
})

test('a full buffer refuses it', async (t) => {
  const { emulator, channel } = await start(t, { maxBufferedBytes: MIB })
  outage(emulator)
  fill(channel)
  assert.throws(() => channel.appendJsonWithWait(`{"a":"${'x'.repeat(5000)}"}`), { errorCode: 'ReceiverSaturated' })
})
