// The page itself runs in peers/browser.test.mjs.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { basic, clientOf, track } from '../collector/support.mjs'
import { startExample } from '../support/clickstream-example.mjs'
import { idsIn } from '../support/collect.mjs'

test('it serves its page, takes an event, and sends it before it exits', async (t) => {
  const { url, emulator, stop } = await startExample(t)
  const { request, post } = clientOf(url)
  assert.match((await request('/')).body, /sendBeacon/)
  assert.equal((await post('/v1/track', track('1'), basic('example-key'))).status, 200)
  const { code, stderr } = await stop()
  assert.deepEqual([code, idsIn(emulator)], [0, ['1']], stderr)
})
