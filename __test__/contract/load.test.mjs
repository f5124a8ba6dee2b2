import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe } from 'node:test'
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises'
import { incompressible, MIB, padded, range, thrown, until } from '../support/setup.mjs'
import { CHEAP_BODIES, sized } from '../support/size.mjs'
import { forEachKind } from './support/kinds.mjs'

const bytesIn = (dir) =>
  readdirSync(dir, { recursive: true }).reduce(
    (sum, name) => sum + (statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0),
    0,
  )
const TURNS = sized(1000, 3000)
const isOneChannel = (kind) => !kind.isFanOut
/** A file channel would otherwise wait a minute for each file. */
const tuningFor = (rig, tuning) => (rig.kind.shape.type === 'files' ? { ...tuning, maxAgeMs: 20 } : tuning)

// These keep the event loop busy, so side by side each would last as long as all of them together.
describe('under load', () => {
  forEachKind('rows that come one in each turn all land, with no flush', async (rig) => {
    const { channel } = await rig.open(tuningFor(rig))
    const appends = []
    for (const id of range(TURNS)) {
      appends.push(channel.appendRowWithWait({ id, [`column_${id % 7}`]: 'x' }))
      await nextTurn()
    }
    await Promise.all(appends)
    rig.assertHolds(range(TURNS))
  })

  forEachKind('a backlog settles over many turns, however slow its listeners', { concurrency: 1 }, async (rig) => {
    const { channel } = await rig.open()
    const outage = rig.cause('outage')
    const perTurn = [0]
    const slowly = () => {
      for (const endMs = performance.now() + 0.02; performance.now() < endMs; );
      perTurn[perTurn.length - 1]++
    }
    const appends = range(sized(5000, 8000)).map((id) => channel.appendRowWithWait({ id }).then(slowly))
    const flushed = channel.waitForFlush()
    await outage.struck()
    outage.end()
    const counting = setInterval(() => perTurn.push(0), 1)
    await Promise.all([...appends, flushed]).finally(() => clearInterval(counting))
    assert.ok(Math.max(...perTurn) <= 4000, `One turn settled ${Math.max(...perTurn)} rows`)
  })

  for (const [between, pause] of [
    ['at once', () => {}],
    ['after some I/O', () => delay(2)],
  ]) {
    const name = `no append throws after waitForCapacity, when 60 callers append ${between}`
    forEachKind(name, { where: isOneChannel, concurrency: 2 }, async (rig) => {
      const tuning = { ...CHEAP_BODIES, maxBufferedBytes: 2 * MIB, maxSpoolBytes: 2 * MIB }
      const { channel } = await rig.open(tuningFor(rig, tuning))
      await channel.appendRowWithWait(padded(0, 100_000))
      const produce = async (caller) => {
        for (const round of range(2)) {
          await channel.waitForCapacity()
          await pause()
          channel.appendRow(padded(1 + 2 * caller + round, 100_000))
        }
      }
      await Promise.all(range(60).map(produce))
      await channel.waitForFlush()
      rig.assertHolds(range(121))
    })
  }

  forEachKind('what cannot fit is refused before it is copied', { concurrency: 2 }, async (rig) => {
    const { code, stdout, stderr } = await rig.run('huge-values.mjs').exited
    assert.equal(code, 0, stderr)
    const { codes, grownBytes } = JSON.parse(stdout)
    assert.deepEqual([...new Set(codes)], ['InvalidArgument'])
    assert.ok(grownBytes < 32e6, `The refusals took ${grownBytes} bytes`)
    rig.assertHolds([0])
  })

  // It takes 80 MB, so the kinds share one.
  let longRows
  forEachKind('a long array with a hole is refused at that hole', async (rig) => {
    const { channel } = await rig.open()
    longRows ??= Object.assign(new Array(1e7), [{ id: 0 }, { id: 1 }])
    assert.match(thrown(() => channel.appendRows(longRows)).message, /^rows\[2\] must be an object/)
  })

  forEachKind('a handler runs in no request context', { needs: 'handlers' }, async (rig) => {
    const context = new AsyncLocalStorage()
    const seen = []
    const { channel } = await context.run('creator', () => rig.open())
    channel.setSuccessHandler(() => seen.push(context.getStore()))
    const continued = await context.run('appender', async () => {
      await Promise.all([channel.appendRowWithWait({ id: 0 }, 'token'), channel.waitForFlush()])
      return context.getStore()
    })
    await until(() => seen.length === 1)
    assert.deepEqual([seen, continued], [[undefined], 'appender'])
  })

  forEachKind('a request context, and then a dropped channel, are collected', { concurrency: 2 }, async (rig) => {
    const { code, stdout, stderr } = await rig.run('collected.mjs', { execArgv: ['--expose-gc'] }).exited
    assert.equal(code, 0, stderr)
    assert.deepEqual(JSON.parse(stdout), { store: true, channel: true, descriptors: true })
    rig.assertHolds([0, 1])
  })
})

describe('in an outage, with no flush', { concurrency: true }, () => {
  const where = (kind) => kind.hasSpool && kind.hasOwner
  forEachKind('rows that nobody waits for still reach the spool, one by one', { where }, async (rig) => {
    const { channel } = await rig.open({ lingerMs: 3_600_000 })
    rig.cause('outage')
    for (const id of range(5)) {
      // `getStats` would hand the rows over, so the test looks at the disk.
      const before = bytesIn(rig.dir)
      channel.appendRow({ id, noise: incompressible(50_000) })
      await until(() => bytesIn(rig.dir) >= before + 50_000)
    }
  })
})
