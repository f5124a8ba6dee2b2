import assert from 'node:assert/strict'
import { NO_TIMER } from '../support/clickhouse.mjs'
import { MIB, padded, range, rejection, until, watch } from '../support/setup.mjs'
import { CHEAP_BODIES } from '../support/size.mjs'
import { noSmallDisk, onSmallDisk } from '../support/small-disk.mjs'
import { bulky, FLUSH_MS } from '../support/spool.mjs'
import { assertTruthful, FEEDS, follow, settled, untilRefused } from './support/appends.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const hasSpool = (kind) => kind.hasSpool

guarantee('6. When the destination recovers, the channel recovers, whatever filled up in between', () => {
  for (const trouble of ['refusal', 'block', 'outage']) {
    forEachKind(`after a lasting ${trouble}`, { needs: 'survivingFailure' }, async (rig) => {
      const { channel } = await rig.open({ ...CHEAP_BODIES, retryTimeoutMs: 200, maxBufferedBytes: MIB })
      const caused = rig.cause(trouble)
      const first = follow(channel, padded(0, 600_000))
      const isPaused = rig.legs.some((leg) => leg.hasSpool) && trouble !== 'refusal'
      await (isPaused ? caused.struck(rig.kind.hasSpool ? 2 : 1) : settled([first]))
      caused.end()
      // There is no flush here, because a row that was kept must arrive with no action from the user.
      await settled([first])
      if (rig.kind.keepsRows && trouble !== 'refusal') await until(() => rig.legs.every((leg) => leg.ids().includes(0)))
      await channel.waitForFlush(FLUSH_MS)
      // This fits only if the first row gave its share of the budget back.
      await channel.appendRowWithWait(padded(1, 600_000))
      assertTruthful(rig, [first, { id: 1 }])
    })
  }

  forEachKind('after the buffer filled, time after time', async (rig) => {
    const { channel } = await rig.open({ ...CHEAP_BODIES, maxBufferedBytes: MIB })
    const appends = []
    for (const _ of range(3)) {
      const outage = rig.cause('outage')
      const { accepted, error } = untilRefused((index) => follow(channel, padded(appends.length + index, 10_000)))
      assert.equal(error.errorCode, 'ReceiverSaturated')
      assert.ok(accepted.length > 50, `Only ${accepted.length} rows of 10 kB fitted in 1 MiB`)
      appends.push(...accepted)
      const room = channel.waitForCapacity(FLUSH_MS)
      await outage.struck()
      outage.end()
      await room
      await channel.waitForFlush(FLUSH_MS)
    }
    await settled(appends)
    assertTruthful(rig, appends)
    if (!rig.kind.isFanOut) rig.assertHolds(range(appends.length))
  })

  for (const [name, feed] of Object.entries(FEEDS)) {
    forEachKind(`${name} waits while one destination is out, and loses nothing`, { needs: 'feeds' }, async (rig) => {
      const { channel } = await rig.open({ ...CHEAP_BODIES, maxBufferedBytes: MIB / 4, maxSpoolBytes: MIB })
      const outage = rig.cause('outage', rig.legs.slice(-1))
      let taken = 0
      function* source() {
        while (taken < 200) yield bulky(taken++, 10_000)
      }
      const fed = feed(channel, source())
      const watched = watch(fed)
      await outage.struck(2)
      assert.ok(watched.state === 'pending' && taken < 200, `${taken} rows were read, and it is ${watched.state}`)
      outage.end()
      await fed
      rig.assertHolds(range(200))
    })
  }

  forEachKind('after the spool filled, time after time', { where: hasSpool }, async (rig) => {
    const { channel } = await rig.open({ ...CHEAP_BODIES, maxSpoolBytes: MIB })
    const appends = []
    for (const _ of range(3)) {
      const outage = rig.cause('outage')
      const first = appends.length
      const fill = async () => {
        for (let id = first; id < first + 100; id++) {
          await channel.appendRowToSpool(bulky(id, 30_000))
          appends.push({ id })
        }
      }
      const error = await rejection(fill())
      assert.deepEqual(
        [error.httpStatusCode, appends.length - first >= 15],
        [429, true],
        `${appends.length - first} rows: ${error}`,
      )
      // One leg of a fan-out may have taken the row that another refused.
      appends.push({ id: appends.length, error: error.legs ? error : { outcome: 'not-stored' } })
      await outage.struck()
      outage.end()
      await channel.waitForFlush(FLUSH_MS)
      await channel.waitForCapacity(FLUSH_MS)
    }
    assertTruthful(rig, appends)
  })

  for (const [when, args] of [
    ['in the same channel', []],
    ['after a restart on the full disk', ['restart']],
  ]) {
    forEachKind(`after the spool filled its disk, ${when}`, { where: hasSpool, skip: noSmallDisk }, async (rig) => {
      const outage = rig.cause('outage')
      // With no timer, ClickHouse's rows are still to be made into inserts when the disk fills.
      const run = { args, tuning: NO_TIMER, through: onSmallDisk(rig.dir) }
      const { child, nextMessage, exited } = rig.run('spool-fills-disk.mjs', run)
      const { synced, refusal } = await nextMessage()
      assert.ok(synced > 30, `Only ${synced} rows of 20 kB fitted on a disk of 4 MB: ${refusal?.message}`)
      assert.ok(refusal.message.includes(rig.dir), refusal.message)
      if (!rig.kind.isFanOut) assert.deepEqual([refusal.errorCode, refusal.outcome], ['SpoolError', 'not-stored'])
      outage.end()
      child.send('recovered')
      const { code, stdout, stderr } = await exited
      assert.equal(code, 0, stderr)
      const { later, replayed } = JSON.parse(stdout)
      assert.equal(replayed, 0)
      for (const leg of rig.legs) {
        // A request that the restart cut off may still arrive once the outage is over.
        const ids = args.length > 0 ? [...new Set(leg.ids())] : leg.ids()
        assert.deepEqual(
          ids.filter((id) => id !== synced),
          [...range(synced), ...later],
          leg.name,
        )
      }
      assertTruthful(rig, [{ id: synced, error: refusal }])
    })
  }

  forEachKind(
    'after something else filled the disk',
    { where: (kind) => kind.keepsRows, skip: noSmallDisk },
    async (rig) => {
      const { code, stdout, stderr } = await rig.run('disk-is-filled.mjs', { through: onSmallDisk(rig.dir) }).exited
      assert.equal(code, 0, stderr)
      const appends = JSON.parse(stdout)
      assert.deepEqual(
        [appends[0].error, appends[1].error?.outcome, appends.at(-1).error],
        [undefined, 'not-stored', undefined],
      )
      assertTruthful(rig, appends)
    },
  )
})
