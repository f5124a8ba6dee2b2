import assert from 'node:assert/strict'
import { MIB, numbered, padded, range, until } from '../support/setup.mjs'
import { FLUSH_MS } from '../support/spool.mjs'
import { assertTruthful, follow, settled, untilRefused } from './support/appends.mjs'
import { poisoned } from './support/destinations.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const BAD_ID = 7
const GOOD_IDS = range(20).toSpliced(BAD_ID, 1)

/** Appends twenty rows in one turn, of which the last destination refuses one. */
async function appendAroundPoison(rig) {
  const { channel, close } = await rig.open()
  rig.cause('poison', rig.legs.slice(-1))
  const appends = numbered(20).map((row) => follow(channel, row.id === BAD_ID ? poisoned(BAD_ID) : row))
  await settled(appends)
  await close()
  return appends
}

guarantee("5. One bad row fails alone, and one table's or one leg's trouble does not stop the others", () => {
  forEachKind(
    'the neighbours of a row that the destination refuses land once',
    { needs: 'survivingFailure' },
    async (rig) => {
      const appends = await appendAroundPoison(rig)
      await rig.restart()
      rig.assertHolds(GOOD_IDS, rig.legs.slice(-1))
      rig.assertHolds(range(20), rig.legs.slice(0, -1))
      assertTruthful(rig, appends)
    },
  )

  forEachKind(
    'only the promise of that row rejects',
    { needs: 'verdictPerRow', where: (kind) => !kind.isNamed },
    async (rig) => {
      const appends = await appendAroundPoison(rig)
      assert.deepEqual(
        appends.filter(({ error }) => error).map(({ id }) => id),
        [BAD_ID],
      )
    },
  )

  for (const trouble of ['outage', 'block', 'silence']) {
    forEachKind(
      `the other legs get several buffers of rows during one leg's ${trouble}`,
      { where: (kind) => kind.isFanOut },
      async (rig) => {
        let id = 0
        for (const troubled of rig.legs) {
          const { channel, close } = await rig.open({ maxBufferedBytes: MIB / 16, compression: 'none' })
          const caused = rig.cause(trouble, [troubled])
          const others = rig.legs.filter((leg) => leg !== troubled)
          for (const _ of range(12)) {
            const sent = padded(id++, 12_000)
            follow(channel, sent)
            await until(() => others.every((leg) => leg.ids().includes(sent.id)))
          }
          await caused.struck()
          await close({ waitForFlush: false })
          caused.end()
          await rig.restart()
        }
      },
    )
  }

  for (const [trouble, fault] of Object.entries({
    'is throttled': { status: 429 },
    'never answers': { hang: true },
    'is missing': { status: 404, body: { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED' } },
  })) {
    forEachKind(
      `rows flow while another table ${trouble} and takes all that it can`,
      { where: (kind) => kind.isOnConnection },
      async (rig) => {
        const { owner, channel } = await rig.open({ maxBufferedBytes: MIB })
        const [{ emulator }] = rig.legs
        const isStuck = (request) => request.path.includes('STUCK')
        emulator.fault({ ...fault, when: isStuck, times: Infinity })
        const stuck = owner.table('STUCK')
        for (const id of range(10)) {
          assert.equal(untilRefused(() => follow(stuck, padded(-1))).error.errorCode, 'ReceiverSaturated')
          await channel.appendRowWithWait(padded(id, 10_000))
        }
        // The adapter of a Named channel flushes the whole connection.
        await (channel.named ?? channel).waitForFlush(FLUSH_MS)
        rig.assertHolds(range(10))
        assert.ok(emulator.requests.some((request) => request.kind === 'append' && isStuck(request)))
      },
    )
  }
})
