import assert from 'node:assert/strict'
import { captureLogs, listen, numbered, range, rejection, until, watch } from '../support/setup.mjs'
import { errorsIn, FLUSH_MS } from '../support/spool.mjs'
import { FEEDS, methodsOf } from './support/appends.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const FINISHES = [
  ['a flush', ({ channel }, timeoutMs) => channel.waitForFlush({ timeoutMs })],
  ["the owner's flush", ({ owner }, timeoutMs) => owner.waitForFlush({ timeoutMs }), (kind) => kind.hasOwner],
  ['close', ({ close }, timeoutMs) => close({ timeoutMs })],
]
const isTimeout = (error) => /Timeout$/.test(error.errorCode)

guarantee('3. A flush or close that resolves means that every earlier row was delivered or reported', () => {
  for (const [name, finish, where] of FINISHES) {
    forEachKind(`${name} waits through an outage for the rows of every method`, { where }, async (rig) => {
      const opened = await rig.open()
      const outage = rig.cause('outage', rig.legs.slice(-1))
      const methods = methodsOf(rig.kind)
      for (const [id, { append }] of methods.entries()) append(opened.channel, { id })
      const finished = finish(opened, FLUSH_MS).then(() => rig.assertHolds(range(methods.length)))
      await Promise.race([outage.struck(2), finished])
      outage.end()
      await finished
    })

    for (const trouble of ['refusal', 'block', 'outage']) {
      forEachKind(
        `${name} rejects over rows that nobody listens to, in a lasting ${trouble}`,
        { where },
        async (rig) => {
          const opened = await rig.open({ retryTimeoutMs: 200 })
          const troubled = rig.legs.at(-1)
          const { struck } = rig.cause(trouble, [troubled])
          opened.channel.appendRow({ id: 0 })
          opened.channel.appendRows([{ id: 1 }, { id: 2 }])
          await struck()
          // A spool never gives up on rows that are sound, so only a timeout can end that wait.
          const isPaused = troubled.hasSpool && trouble !== 'refusal'
          const error = await rejection(finish(opened, isPaused ? 500 : FLUSH_MS))
          assert.equal(isTimeout(error), isPaused, error.message)
          rig.assertHolds([], [troubled])
        },
      )
    }
  }

  forEachKind('every flush that is under way hears of a loss', async (rig) => {
    const { channel } = await rig.open()
    rig.cause('refusal')
    channel.appendRow({ id: 0 })
    const errors = await Promise.all(range(3).map(() => rejection(channel.waitForFlush(FLUSH_MS))))
    assert.deepEqual(errors.filter(isTimeout), [])
  })

  forEachKind('a loss that a promise or a handler reported is not raised again', { needs: 'handlers' }, async (rig) => {
    const { channel, close } = await rig.open()
    rig.cause('refusal', rig.legs.slice(-1))
    const append = watch(channel.appendRowWithWait({ id: 0 }))
    await channel.waitForFlush(FLUSH_MS)
    await new Promise(setImmediate)
    assert.equal(append.state, 'rejected')
    const { errors } = listen(channel)
    channel.appendRow({ id: 1 }, 'token')
    await close()
    assert.deepEqual(
      errors.map(({ appendTokens, rows }) => [appendTokens, rows]),
      [[['token'], ['{"id":1}']]],
    )
  })

  for (const [name, feed] of Object.entries(FEEDS)) {
    forEachKind(`${name} does not finish over a loss`, { needs: 'feeds' }, async (rig) => {
      const { channel } = await rig.open()
      await feed(channel, numbered(3))
      rig.assertHolds(range(3))
      rig.cause('refusal', rig.legs.slice(-1))
      assert.ok(['not-stored', 'unknown'].includes((await rejection(feed(channel, [{ id: 3 }]))).outcome))
      await channel.waitForFlush(FLUSH_MS)
    })
  }
})

// The logger belongs to the process, so these take turns.
forEachKind(
  'a loss that nobody listens to is logged at once, and rejects one later flush',
  { needs: 'survivingFailure', concurrency: false },
  async (rig, t) => {
    const logs = captureLogs(t)
    const { channel } = await rig.open()
    rig.cause('refusal', rig.legs.slice(-1))
    channel.appendRow({ id: 0 })
    await until(() => errorsIn(logs).length > 0)
    assert.equal(isTimeout(await rejection(channel.waitForFlush(FLUSH_MS))), false)
    await channel.waitForFlush(FLUSH_MS)
  },
)
