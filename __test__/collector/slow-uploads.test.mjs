// Which upload gives way when the unfinished ones have no room left.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { skip } from '../kafka/clock.mjs'
import { MIB, range } from '../support/setup.mjs'
import { startCollector, track } from './support.mjs'

const BODY = Buffer.from(JSON.stringify(track('1')).padEnd(MIB))
const KIB = 1024

function startUpload(post) {
  let [stream, sent] = [undefined, 0]
  const answer = post('/v1/track', new ReadableStream({ start: (controller) => (stream = controller) }))
  return {
    status: answer.then(({ status }) => status),
    send(bytes) {
      stream.enqueue(BODY.subarray(sent, sent + bytes))
      sent += bytes
      return nextTurn()
    },
    end: () => stream.close(),
  }
}

for (const { name, bytes, expected } of [
  {
    name: 'a slow upload that keeps moving is finished, and the newest gives way',
    bytes: 32 * KIB,
    expected: [200, 503],
  },
  { name: 'an upload that only trickles gives way to the newest', bytes: 10, expected: [503, 200] },
]) {
  test(name, async (t) => {
    const channel = { appendRowsWithWait: async () => {} }
    const { post } = await startCollector(t, { handler: 'fetch', options: { channel } })
    const slow = range(36).map(() => startUpload(post))
    for (const upload of slow) await upload.send(MIB * (7 / 8) - 2 * bytes)
    for (const _ of range(2)) {
      skip(4000)
      for (const upload of slow) await upload.send(bytes)
    }
    const newest = startUpload(post)
    await newest.send(MIB)
    for (const upload of [newest, ...slow]) {
      upload.end()
      await upload.status
    }
    assert.deepEqual([await slow[0].status, await newest.status], expected)
  })
}
