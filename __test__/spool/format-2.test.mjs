// What was stored in format 2 must open whole in every later release. Never edit the fixture to make this pass.
import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { test } from 'node:test'
import { connect } from 'snowfeed'
import { emulate, temporaryDirectory } from '../support/setup.mjs'
import { unpackFixture } from '../support/spool.mjs'

test('a spool of format 2 is sent whole, to each of its tables, without the batch that was done', async (t) => {
  const [emulator, dir] = [await emulate(t), temporaryDirectory(t)]
  unpackFixture('spool-2.json', dir)
  const body = { parameter_overrides: { binary_input_format: 'HEX' } }
  emulator.fault({ on: 'pipe-info', stage: 'after', times: Infinity, body })

  await connect({ properties: emulator.properties, spool: { dir } }).close()

  const rows = (name) => emulator.rows(name, { raw: true }).sort()
  assert.deepEqual(rows('EVENTS'), [
    '{"id":0,"text":"é 😀"}',
    '{"id":1,"big":12345678901234567890}',
    '{"id":2,"nested":{"list":[null]}}',
  ])
  assert.deepEqual(rows('DB.PUBLIC."my.orders"'), ['{"id":3}', '{"id":4}'])
  assert.deepEqual(
    rows('CUSTOM').map((row) => row.toLowerCase()),
    ['{"id":5,"bytes":"01ff"}'],
  )
  assert.deepEqual(readdirSync(dir), [])
})
