import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runInNewContext } from 'node:vm'
import { outage, start } from '../support/setup.mjs'

const BYTES = 100_000

test('a token counts whichever kind of plain object or buffer it is', async (t) => {
  const { emulator, client, channel } = await start(t)
  outage(emulator)
  const costOf = (token) => {
    const before = client.getStats().bufferedBytes
    channel.appendRow({}, token)
    return Math.round((client.getStats().bufferedBytes - before) / BYTES)
  }
  const filled = (object) => Object.assign(object, { body: Buffer.alloc(BYTES) })
  const counted = {
    'no prototype': filled(Object.create(null)),
    'an empty prototype': filled(Object.create(Object.create(null))),
    'another realm': filled(runInNewContext('({})')),
    ArrayBuffer: new ArrayBuffer(BYTES),
    SharedArrayBuffer: new SharedArrayBuffer(BYTES),
    'an ArrayBuffer at the last level': { a: { b: { c: new ArrayBuffer(BYTES) } } },
  }
  for (const [kind, token] of Object.entries(counted)) assert.equal(costOf(token), 1, kind)
  const withTrap = Object.create(new Proxy({}, { getPrototypeOf: assert.fail }))
  assert.deepEqual([costOf(filled(new (class {})())), costOf(withTrap)], [0, 0])
})
