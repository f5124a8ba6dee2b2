import assert from 'node:assert/strict'
import { numbered, range, rejection, until } from '../support/setup.mjs'
import { assertTruthful, FEEDS, follow, settled } from './support/appends.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const ENDINGS = { 'a close that times out': { timeoutMs: 50 }, 'a close without a flush': { waitForFlush: false } }
const outcomesOf = (appends) => [...new Set(appends.map(({ state, error }) => error?.outcome ?? state))]
const followAll = (channel, ids) => ids.map((id) => follow(channel, { id }))

/** Lets whatever is still on its way arrive, so that the destinations have the last word. */
async function assertTruthfulAfterRestart(rig, trouble, appends) {
  await settled(appends)
  trouble.end()
  await rig.restart()
  assertTruthful(rig, appends)
}

guarantee('4. An outcome is true', () => {
  forEachKind("refused rows are 'not-stored', and no restart sends them", async (rig) => {
    const { channel, close } = await rig.open()
    const refusal = rig.cause('refusal')
    const appends = followAll(channel, range(3))
    await settled(appends)
    await close().catch(() => {})
    await assertTruthfulAfterRestart(rig, refusal, appends)
    assert.deepEqual(outcomesOf(appends), ['not-stored'])
  })

  for (const trouble of ['block', 'outage', 'lostReply']) {
    const where = (kind) => !kind.hasSpool
    forEachKind(`rows that were given up on in a lasting ${trouble}`, { where }, async (rig) => {
      const { channel, close } = await rig.open({ retryTimeoutMs: 200 })
      const caused = rig.cause(
        trouble,
        rig.legs.filter((leg) => !leg.hasSpool),
      )
      const appends = followAll(channel, range(3))
      await settled(appends)
      await close({ waitForFlush: false }).catch(() => {})
      await assertTruthfulAfterRestart(rig, caused, appends)
      if (rig.kind.keepsRows) assert.deepEqual(outcomesOf(appends), ['spooled'])
      else if (trouble === 'block' && !rig.kind.isFanOut) assert.deepEqual(outcomesOf(appends), ['not-stored'])
    })
  }

  for (const [ending, options] of Object.entries(ENDINGS)) {
    for (const trouble of ['block', 'outage', 'silence']) {
      forEachKind(`rows that ${ending} finds sent or unsent, in a lasting ${trouble}`, async (rig) => {
        const { channel, close } = await rig.open()
        const caused = rig.cause(trouble)
        const appends = followAll(channel, range(3))
        await caused.struck()
        // A block may have ended a Named channel already.
        if (!channel.named?.isClosed) appends.push(...followAll(channel, [3, 4]))
        await close(options).catch(() => {})
        await assertTruthfulAfterRestart(rig, caused, appends)
        if (rig.kind.keepsRows) assert.deepEqual(outcomesOf(appends), ['spooled'])
      })
    }

    const where = (kind) => kind.keepsRows
    forEachKind(`rows that nobody listens to outlast ${ending}`, { where }, async (rig) => {
      const { channel, close } = await rig.open()
      const outage = rig.cause('outage')
      for (const row of numbered(2000)) channel.appendRow(row)
      const error = await close(options).catch((failure) => failure)
      if (error || options.timeoutMs) assert.equal(error?.outcome, 'spooled', String(error))
      outage.end()
      await rig.restart()
      for (const leg of rig.legs) assert.deepEqual([...new Set(leg.ids())], range(2000))
    })
  }

  const where = (kind) => kind.isFanOut
  for (const trouble of ['refusal', 'outage']) {
    forEachKind(`rows that only one leg failed, in a lasting ${trouble}`, { where }, async (rig) => {
      for (const [id, troubled] of rig.legs.entries()) {
        const { channel, close } = await rig.open()
        const caused = rig.cause(trouble, [troubled])
        const append = follow(channel, { id })
        await caused.struck()
        await until(() => rig.legs.every((leg) => leg === troubled || leg.ids().includes(id)))
        if (trouble === 'refusal') await settled([append])
        await close({ waitForFlush: false })
        await assertTruthfulAfterRestart(rig, caused, [append])
        assert.equal(append.error?.errorCode, 'FanOutError', troubled.name)
      }
    })
  }

  for (const [name, feed] of Object.entries({
    ...FEEDS,
    appendRowsWithWait: (channel, rows) => channel.appendRowsWithWait(rows),
  })) {
    forEachKind(`a row from ${name} that met a closed leg`, { where }, async (rig) => {
      for (const [id, closed] of rig.legs.entries()) {
        const opened = await rig.open()
        await closed.path.reduce(({ legs }, step) => legs[step], opened).close()
        const error = await rejection(feed(opened.channel, [{ id }]))
        await opened.close().catch(() => {})
        await rig.restart()
        assertTruthful(rig, [{ id, state: 'rejected', error }])
      }
    })
  }
})
