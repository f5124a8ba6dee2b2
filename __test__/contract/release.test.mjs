import assert from 'node:assert/strict'
import { inspect } from 'node:util'
import { metricsText } from 'snowfeed'
import { captureLogs, range, setEnv, thrown, until } from '../support/setup.mjs'
import { CHEAP_BODIES } from '../support/size.mjs'
import { bulky } from '../support/spool.mjs'
import { follow, settled } from './support/appends.mjs'
import { filesOpenUnder, noProc, socketsTo } from './support/descriptors.mjs'
import { PRIVATE_VALUE } from './support/destinations.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const ENDINGS = [
  ['a close', {}],
  ['a close that times out', { timeoutMs: 20 }, 'silence'],
  ['a close without a flush', { waitForFlush: false }, 'silence'],
]

guarantee('8. After close, every lock, socket and timer is released', () => {
  for (const [ending, options, trouble] of ENDINGS) {
    forEachKind(`no file or socket stays open after ${ending}`, { skip: noProc, concurrency: 4 }, async (rig) => {
      const { channel, close } = await rig.open()
      const caused = trouble && rig.cause(trouble)
      const append = follow(channel, { id: 0 })
      await (caused ? caused.struck() : settled([append]))
      const sockets = () => socketsTo(rig.legs.map(({ url }) => url))
      // The listing is not a snapshot, so one reading can miss a socket.
      await until(() => sockets().every((count) => count > 0))
      await close(options).catch((error) => assert.ok(options.timeoutMs, error))
      assert.deepEqual(filesOpenUnder(rig.dir), [])
      await until(() => sockets().every((count) => count === 0))
    })
  }

  forEachKind(
    'the directory can be opened as soon as a close in mid-write settles',
    { where: (kind) => kind.keepsRows },
    async (rig) => {
      const outage = rig.cause('outage')
      for (const id of range(6)) {
        const { channel, close } = await rig.open(CHEAP_BODIES)
        channel.appendRow(bulky(id, 500_000))
        channel.initiateFlush()
        await new Promise(setImmediate)
        await close(id % 2 ? { waitForFlush: false } : { timeoutMs: 1 }).catch((error) =>
          assert.equal(error.outcome, 'spooled', error),
        )
      }
      outage.end()
      await rig.restart()
      for (const leg of rig.legs) assert.deepEqual([...new Set(leg.ids())], range(6))
    },
  )

  forEachKind('no timer is left, and the process ends by itself', { concurrency: 4 }, async (rig) => {
    const { child, nextMessage, exited } = rig.run('timers.mjs')
    await nextMessage()
    const outage = rig.cause('outage')
    child.send('started')
    await nextMessage()
    await outage.struck(2)
    child.send('retried')
    const { code, stdout, stderr } = await exited
    assert.deepEqual([code, stdout], [0, '[0,0,0]\n'], stderr)
  })
})

// The logger and its level belong to the process, so these take turns.
forEachKind("8. No message or log holds a secret or a row's value", { concurrency: false }, async (rig, t) => {
  setEnv(t, { SS_LOG_LEVEL: 'trace' })
  const logs = captureLogs(t)
  const shown = []
  const show = (...things) => shown.push(inspect(things, { depth: null, maxStringLength: null, maxArrayLength: null }))
  const row = { id: 0, card: PRIVATE_VALUE }

  for (const trouble of ['refusal', 'block', 'outage']) {
    const { channel, owner, close } = await rig.open()
    show(
      thrown(() => channel.appendRow(PRIVATE_VALUE)),
      thrown(() => channel.appendRow({ ...row, at: new Date(Number.NaN) })),
    )
    const caused = rig.cause(trouble)
    const append = follow(channel, row)
    channel.appendRow(row, PRIVATE_VALUE)
    show(channel, owner)
    await (trouble === 'refusal' ? settled([append]) : caused.struck())
    const flushError = await channel.waitForFlush(50).catch((error) => error)
    show(owner?.health(), metricsText())
    const closeError = await close({ timeoutMs: 1 }).catch((error) => error)
    await settled([append])
    const errors = [append.error, flushError, closeError]
    show(errors, JSON.stringify(errors), channel, owner)
    if (trouble === 'refusal' && !rig.kind.isFanOut) assert.ok(append.error.serverMessage.includes(PRIVATE_VALUE))
    caused.end()
  }

  await until(() => logs.length > 0)
  show(logs, JSON.stringify(logs))
  for (const secret of [PRIVATE_VALUE, ...rig.legs.flatMap((leg) => leg.secrets())]) {
    assert.equal(
      shown.find((text) => text.includes(secret)),
      undefined,
      `${secret} is shown`,
    )
  }
})
