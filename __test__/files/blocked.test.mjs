import assert from 'node:assert/strict'
import { test } from 'node:test'
import { filesIn, isCall, SIDE_BY_SIDE, startFiles } from '../support/files.mjs'
import { captureLogs, listen, numbered, range, rejection, until } from '../support/setup.mjs'
import { errorsIn } from '../support/spool.mjs'

/** Each stops every delivery, and gives the options for the channel and the function that ends the trouble. */
const STOPPERS = {
  'a forbidden pipe': ({ emulator }) => ({ end: emulator.fault({ on: 'files', status: 403, times: Infinity }) }),
  'a missing pipe': ({ emulator }) => ({ end: emulator.fault({ on: 'files', status: 404, times: Infinity }) }),
  'an upload that keeps failing'({ upload }) {
    let isFailing = true
    const put = (path) => (isFailing ? Promise.reject(new Error('no route')) : upload.put(path))
    return {
      options: { retryTimeoutMs: 200, upload: { ...upload, put } },
      end() {
        isFailing = false
      },
    }
  },
}

for (const [cause, stop] of Object.entries(STOPPERS)) {
  test(
    `rows held up by ${cause} are logged, reject every flush, and load once it is fixed`,
    SIDE_BY_SIDE,
    async (t) => {
      const logs = captureLogs(t)
      const files = await startFiles(t)
      const { options, end } = stop(files)
      const channel = await files.open(options)
      for (const row of numbered(100)) channel.appendRow(row)
      for (const _ of range(3)) assert.equal((await rejection(channel.waitForFlush())).outcome, 'spooled')
      await until(() => errorsIn(logs).length > 0)
      const kept = filesIn(files.dir)
      assert.deepEqual([files.ids(), kept.length], [[], 1])

      end()
      await channel.waitForFlush()
      await channel.close()
      assert.deepEqual([files.ids(), filesIn(files.dir)], [range(100), []])
      assert.deepEqual([...new Set(files.uploads.map(({ name }) => name))], kept)
    },
  )
}

test('a held-up file is reported to its handler once, however often it is tried', SIDE_BY_SIDE, async (t) => {
  const files = await startFiles(t)
  const { end } = STOPPERS['a missing pipe'](files)
  const channel = await files.open({ maxRows: 1 })
  const { successes, errors } = listen(channel)
  channel.appendRow({ id: 0 }, 'token')
  await until(() => errors.length > 0)
  const seen = files.calls('insertFiles').length
  await until(() => files.calls('insertFiles').length > seen)
  end()
  await until(() => filesIn(files.dir).length === 0)
  await channel.close()
  assert.deepEqual([files.ids(), successes, errors.map(({ error }) => error.outcome)], [[0], [], ['spooled']])
})

test('a file that an earlier channel left rejects the flush while the pipe is blocked', SIDE_BY_SIDE, async (t) => {
  const files = await startFiles(t)
  const { end } = STOPPERS['a missing pipe'](files)
  const first = await files.open()
  first.appendRow({ id: 0 })
  assert.equal((await rejection(first.close())).outcome, 'spooled')
  const second = await files.open()
  assert.equal((await rejection(second.waitForFlush())).outcome, 'spooled')
  end()
  await second.close()
  assert.deepEqual(files.ids(), [0])
})

test('a file is announced again to a pipe that was replaced', SIDE_BY_SIDE, async (t) => {
  const { emulator, open, ids } = await startFiles(t)
  // The announcement is answered, but never reaches the pipe that exists in the end.
  emulator.fault({ on: 'files', body: { responseCode: 'SUCCESS' }, when: isCall('insertFiles') })
  const end = emulator.fault({ on: 'files', status: 404, times: Infinity, when: isCall('insertReport') })
  const channel = await open()
  channel.appendRow({ id: 0 })
  captureLogs(t)
  assert.equal((await rejection(channel.waitForFlush())).outcome, 'spooled')
  assert.deepEqual(ids(), [])
  end()
  await channel.waitForFlush()
  assert.deepEqual(ids(), [0])
})
