// A number keeps its value, however many digits it has, and nothing else in the JSON changes for it.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { startCollector } from './support.mjs'

const seed = Number(process.env.SEED ?? 1)
const eventWith = (properties) => `{"type":"track","event":"E","userId":"u","properties":${properties}}`

/** One spelling for all the ways to write a number. */
function canonical(text) {
  const [, sign, whole, fraction = '', exponent = 0] = /^(-?)(\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(text)
  const digits = (whole + fraction).replace(/^0+/, '')
  const significant = digits.replace(/0+$/, '')
  return (
    significant && `${sign}${significant}e${Number(exponent) - fraction.length + digits.length - significant.length}`
  )
}

test('every number is stored with the value that was sent', async (t) => {
  const { post, emulator } = await startCollector(t)
  const numbers = [
    ...[
      '9007199254740993',
      '-9223372036854775808',
      '10000000000000000000000',
      '0.1234567890123456789',
      '1e-400',
      '1E-999',
      '-2e+400',
      '5e-324',
      '2e-324',
    ],
    ...fc.sample(fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,22})?([eE][+-]?\d{1,2})?$/, { size: 'large' }), {
      seed,
      numRuns: 2000,
    }),
    ...fc.sample(fc.double({ noNaN: true, noDefaultInfinity: true }), { seed, numRuns: 500 }).map(String),
  ]
  assert.equal((await post('/v1/track', eventWith(`{"all":[ ${numbers.join(' ,\n')} ]}`))).status, 200)
  const stored = /"all":\[(.*?)\]/.exec(emulator.rows('EVENTS', { raw: true })[0])[1].split(',')
  assert.deepEqual(stored.map(canonical), numbers.map(canonical))
  assert.deepEqual(stored.slice(0, 5), numbers.slice(0, 5))
})

test('any JSON beside a large number arrives as it was', async (t) => {
  const { post, rows } = await startCollector(t)
  const tricky = fc.string({ unit: fc.constantFrom('"', '\\', '[', '{', '}', ']', 'é', '12345678901234567890', ':') })
  const values = fc.sample(fc.tuple(fc.jsonValue({ stringUnit: 'grapheme' }), tricky), { seed, numRuns: 500 })
  const texts = values.map((value) => JSON.stringify(value))
  const batch = texts.map((text) => eventWith(`{"value":${text},"big":18446744073709551615}`))
  assert.deepEqual((await post('/v1/batch', `{"batch":[${batch}]}`)).body, { success: true })
  assert.deepEqual(
    rows().map(({ PROPERTIES }) => JSON.stringify(PROPERTIES.value)),
    texts,
  )
})

test('text that is not JSON stays so when it has a large number', async (t) => {
  const { post, rows } = await startCollector(t)
  const big = '12345678901234567890'
  for (const bad of [
    `{${big}:1}`,
    `{"a":0${big}}`,
    `{"a":${big}.}`,
    `{"a":${big}-1}`,
    `{"a":+${big}}`,
    `{"a":${big}e}`,
  ]) {
    assert.equal((await post('/v1/track', eventWith(bad))).status, 400, bad)
  }
  assert.deepEqual(rows(), [])
})

test('transform sees plain numbers where they are exact, and can print the others', async (t) => {
  let seen
  const transform = (row) => {
    seen = row.PROPERTIES
    return row
  }
  const { post } = await startCollector(t, { options: { transform } })
  const plain =
    '"plain":[9007199254740991,0.30000000000000004,1e-07,1.50,19.990000000000000,1.2345678901234568e-05,0e999]'
  await post('/v1/track', eventWith(`{${plain},"id":9007199254740993,"sum":0.12345678901234567890}`))
  assert.deepEqual(
    [seen.plain, seen.id],
    [[2 ** 53 - 1, 0.1 + 0.2, 1e-7, 1.5, 19.99, 1.2345678901234568e-5, 0], 9007199254740993n],
  )
  assert.deepEqual([`${seen.sum}`, seen.sum > 0.12], ['0.12345678901234567890', true])
})
