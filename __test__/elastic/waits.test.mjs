import assert from 'node:assert/strict'
import { getEventListeners } from 'node:events'
import { describe, test } from 'node:test'
import { holdAppends, startWithMock } from '../support/mock.mjs'
import { outage, rejection, start, temporaryDirectory, until, watch } from '../support/setup.mjs'

for (const [owner, errorCode] of [
  ['channel', 'ChannelWaitForFlushTimeout'],
  ['client', 'ClientWaitForFlushTimeout'],
]) {
  describe(`the ${owner}'s waitForFlush`, () => {
    test('resolves without a request when nothing is pending', async (t) => {
      const context = await start(t)
      context[owner].initiateFlush()
      await context[owner].waitForFlush()
      assert.deepEqual(context.appends(), [])
    })

    test('times out, by option or bare number, and the rows land later', async (t) => {
      const context = await start(t)
      const end = outage(context.emulator)
      const append = context.channel.appendRowWithWait({ id: 0 })
      for (const wait of [{ timeoutMs: 20 }, 20]) {
        await assert.rejects(context[owner].waitForFlush(wait), { errorCode, httpStatusCode: 408 })
      }
      end()
      await append
      assert.deepEqual(context.ids(), [0])
    })

    test("rejects with a signal's reason, and the rows land later", async (t) => {
      const context = await start(t)
      const end = outage(context.emulator)
      const append = context.channel.appendRowWithWait({ id: 0 })
      const controller = new AbortController()
      const { signal } = controller
      const onabort = t.mock.fn()
      signal.onabort = onabort
      const reason = new Error('enough')
      const waiting = rejection(context[owner].waitForFlush({ signal, timeoutMs: 60_000 }))
      controller.abort(reason)
      assert.equal(await waiting, reason)
      assert.equal(await rejection(context[owner].waitForFlush({ signal })), reason)
      assert.equal(onabort.mock.callCount(), 1)
      end()
      await append
      assert.deepEqual(context.ids(), [0])
    })

    test('leaves no listener on its signal', async (t) => {
      const context = await start(t)
      const { signal } = new AbortController()
      context.channel.appendRow({ id: 0 })
      await context[owner].waitForFlush({ signal })
      outage(context.emulator)
      context.channel.appendRow({ id: 1 })
      await rejection(context[owner].waitForFlush({ signal, timeoutMs: 1 }))
      assert.deepEqual(getEventListeners(signal, 'abort'), [])
    })

    test('refuses a wait that makes no sense', async (t) => {
      const context = await start(t)
      for (const wait of [-1, Number.NaN, '100', { timeoutMs: -1 }, { timeoutMs: '100' }, { signal: 'stop' }]) {
        await assert.rejects(async () => context[owner].waitForFlush(wait), { errorCode: 'InvalidArgument' })
      }
    })
  })
}

test("a timeout beyond a timer's range does not fire at once", async (t) => {
  const { emulator, channel, ids } = await start(t)
  emulator.fault({ delayMs: 50 })
  channel.appendRow({ id: 0 })
  await Promise.all([channel.waitForFlush(2 ** 31), channel.waitForFlush(Infinity)])
  assert.deepEqual(ids(), [0])
})

test('a flush does not wait for rows appended after it', async (t) => {
  const { mock, channel } = await startWithMock(t)
  const { held } = holdAppends(mock)
  channel.appendRow({ id: 0 })
  const flush = channel.waitForFlush()
  await until(() => held.length === 1)
  const later = watch(channel.appendRowWithWait({ id: 1 }))
  await until(() => held.length === 2)
  held[0]()
  await flush
  assert.equal(later.state, 'pending')
})

test('a flush waits for an earlier request that a later one overtook', async (t) => {
  const { mock, channel } = await startWithMock(t)
  const { held } = holdAppends(mock)
  channel.appendRow({ id: 0 })
  await until(() => held.length === 1)
  const later = channel.appendRowWithWait({ id: 1 })
  const flushing = channel.waitForFlush()
  const flush = watch(flushing)
  await until(() => held.length === 2)
  held[1]()
  await later
  await new Promise(setImmediate)
  assert.equal(flush.state, 'pending')
  held[0]()
  await flushing
})

test('a flush that timed out does not use up the report of a later failure', async (t) => {
  const { mock, channel } = await startWithMock(t)
  const { held, release } = holdAppends(mock)
  channel.appendRow({ id: 0 })
  await assert.rejects(channel.waitForFlush(1), { errorCode: 'ChannelWaitForFlushTimeout' })
  await until(() => held.length === 1)
  release({ status: 400 })
  await channel.appendRowWithWait({ id: 1 })
  await assert.rejects(channel.waitForFlush(), { errorCode: 'SfApiUserError' })
})

test('a flush that a close cuts short does not resolve while its rows are only in the spool', async (t) => {
  const { emulator, client, channel } = await start(t, { spool: { dir: temporaryDirectory(t) } })
  outage(emulator)
  channel.appendRow({ id: 0 })
  const flushed = rejection(channel.waitForFlush())
  await client.close({ waitForFlush: false })
  assert.equal((await flushed).outcome, 'spooled')
})

test('fake timers do not stall delivery', { timeout: 30_000 }, async (t) => {
  const { channel, ids } = await start(t)
  t.mock.timers.enable({ apis: ['setImmediate'] })
  await channel.appendRowWithWait({ id: 0 })
  t.mock.timers.reset()
  assert.deepEqual(ids(), [0])
})
