import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { connect, ndjson, until } from './rest.mjs'
import { bodyOf, startWriting } from './writer.mjs'

const HOUR_MS = 3_600_000

function advanceClock(t, byMs) {
  const nowMs = performance.now() + byMs
  const { mock } = t.mock.method(performance, 'now', () => nowMs)
  return () => mock.restore()
}

for (const fault of [{ loseUncommitted: true }, { invalidate: 'STALE_PIPE_CACHE' }, { failoverMs: 0 }]) {
  test(`${Object.keys(fault)} after an append discards it even when commits take no time`, async (t) => {
    const { emulator, writer, ids } = await startWriting(t, { commitDelayMs: 0 })
    await writer.write(1)
    emulator.fault({ ...fault, stage: 'after' })
    bodyOf(await writer.write(2))
    assert.deepEqual(ids(), [1])
  })
}

test('reset ends a failover', async (t) => {
  const { emulator, writer } = await startWriting(t)
  emulator.fault({ failoverMs: HOUR_MS })
  assert.equal((await writer.write(1)).status, 410)
  emulator.reset()
  bodyOf(await (await connect(emulator)).append(ndjson({ id: 2 })))
})

test('a failover that began under an advanced clock ends on time once that clock is removed', async (t) => {
  const { emulator, writer } = await startWriting(t)
  const restore = advanceClock(t, HOUR_MS)
  emulator.fault({ failoverMs: 20 })
  await writer.write(1)
  restore()
  const moved = await connect(emulator)
  await until(async () => (await moved.open('C')).status === 200)
})

test('appends under an advanced clock do not use up the rate limit once that clock is removed', async (t) => {
  const { writer } = await startWriting(t)
  const restore = advanceClock(t, HOUR_MS)
  for (let id = 0; id < 10; id++) await writer.write(id)
  restore()
  const retryAtMs = performance.now() + 1000
  await until(() => performance.now() > retryAtMs)
  bodyOf(await writer.write(10))
})

test('a closed emulator is collected although a commit, a load and a request were delayed', async () => {
  const source = `
    import { setImmediate } from 'node:timers/promises'
    import { startEmulator } from 'snowfeed/emulator'
    import { connect, until } from './rest.mjs'
    import { filesOf } from './table.mjs'
    import { openWriter } from './writer.mjs'

    async function useAndClose() {
      const rejectRow = () => undefined
      const emulator = await startEmulator({ commitDelayMs: ${HOUR_MS}, rejectRow })
      const writer = await openWriter(await connect(emulator))
      await writer.write(1)
      await filesOf(emulator, 'DB.PUBLIC.P').announce('a.json', '{}')
      emulator.fault({ on: 'status', delayMs: ${HOUR_MS} })
      const delayed = writer.status().catch(() => {})
      await until(() => emulator.requests.at(-1).kind === 'status')
      await Promise.all([emulator.close(), delayed])
      return new WeakRef(rejectRow)
    }
    const held = await useAndClose()
    await until(async () => {
      await setImmediate()
      gc()
      return held.deref() === undefined
    })`
  const args = ['--expose-gc', '--input-type=module', '-e', source]
  await promisify(execFile)(process.execPath, args, { cwd: new URL('.', import.meta.url) })
})
