// The text on the wire equals JSON.stringify's, byte for byte. Set SEED to explore other values.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { start } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

const seed = Number(process.env.SEED ?? 20_250_101)

const text = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary-ascii' }),
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom('a', '"', '\\', '\n', '\u007f', 'ÿ', '語', '😀'), maxLength: 300, size: 'max' }),
)
const key = fc.oneof(fc.constantFrom('a', 'b', 'c', '0', '10'), text)
const number = fc.oneof(
  fc.double(),
  fc.float(),
  fc.integer(),
  fc.maxSafeInteger(),
  fc.integer().map((hundredths) => hundredths / 100),
  fc.tuple(fc.integer({ min: -999, max: 999 }), fc.integer({ min: -25, max: 25 })).map(([m, e]) => Number(`${m}e${e}`)),
  fc.constantFrom(-0, 2 ** 31, -(2 ** 31), 2 ** 32, 2 ** 53, 1e21, 1e21 - 2 ** 17, 1e-6, 1e-7, Number.MIN_VALUE),
)
const date = fc.oneof(
  fc.date({ noInvalidDate: true }),
  fc.date({ noInvalidDate: true, min: new Date('-000001-01-01'), max: new Date('+010001-01-01') }),
)
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(text, number, date, fc.constantFrom(true, false, null, undefined, Symbol.iterator, Math.max)),
    fc.array(tie('value'), { maxLength: 5 }),
    tie('object'),
    fc.oneof(text, number, tie('object')).map((value) => ({ toJSON: () => value })),
  ),
  object: fc.dictionary(key, tie('value'), { maxKeys: 6 }),
}))

async function holdsFor(t, rows, numRuns) {
  const { channel, lines } = await start(t)
  let seen = 0
  const property = fc.asyncProperty(rows, async (batch) => {
    for (const row of batch) channel.appendRow(row)
    await channel.waitForFlush()
    const arrived = lines().slice(seen)
    seen += arrived.length
    assert.deepEqual(arrived.sort(), batch.map((row) => JSON.stringify(row)).sort())
  })
  await fc.assert(property, { seed, numRuns })
}

test('any row is sent as JSON.stringify writes it', (t) =>
  holdsFor(t, fc.array(object, { maxLength: 60, size: 'max' }), sized(15, 40)))

test('any number is sent as JSON.stringify writes it', (t) =>
  holdsFor(t, fc.array(fc.record({ number }), { maxLength: 1000, size: 'max' }), sized(20, 60)))

test('any valid Date is sent as JSON.stringify writes it', (t) =>
  holdsFor(t, fc.array(fc.record({ date }), { maxLength: 500, size: 'max' }), 20))
