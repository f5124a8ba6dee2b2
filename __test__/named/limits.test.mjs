import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { commit, committed, holdCommits, offsetOf, open, SIDE_BY_SIDE, send, startNamed } from '../support/named.mjs'
import { incompressible, MIB, padded, range, thrown, until } from '../support/setup.mjs'

const statusesOf = (requests) => [...new Set(requests.map(({ status }) => status))]

describe('a Named channel keeps within', SIDE_BY_SIDE, () => {
  test('the limit on requests', async (t) => {
    const { channel, appends, ids } = await startNamed(t)
    for (const id of range(25)) await send(channel, id)
    await committed(channel, 24)
    assert.deepEqual([ids(), statusesOf(appends())], [range(25), [200]])
  })

  test('the limit on bytes', async (t) => {
    const { channel, appends, ids } = await startNamed(t)
    await Promise.all(range(500).map((id) => channel.appendRowWithWait(padded(id, 100_000), offsetOf(id))))
    assert.deepEqual([ids(), statusesOf(appends())], [range(500), [200]])
  })

  test('its budget, where an accepted row counts at its compressed size', async (t) => {
    const { emulator, channel, appends, ids } = await startNamed(t, { maxBufferedBytes: MIB })
    holdCommits(emulator, Infinity)
    for (const id of range(8)) {
      channel.appendRow(padded(id, MIB / 2), offsetOf(id))
      await channel.waitForFlush()
    }
    assert.deepEqual([appends().length, ids()], [8, []])
  })

  test('its budget, which only a commit frees', async (t) => {
    const { emulator, channel, ids, requests } = await startNamed(t, { maxBufferedBytes: MIB })
    const append = (id) => channel.appendRow({ id, pad: incompressible(MIB / 2) }, offsetOf(id))
    holdCommits(emulator)
    append(0)
    await channel.waitForFlush()
    assert.equal(thrown(() => append(1)).errorCode, 'ReceiverSaturated')
    const room = channel.waitForCapacity()
    await until(() => requests('status').length >= 2)
    assert.equal(thrown(() => append(1)).errorCode, 'ReceiverSaturated')
    emulator.fault({ invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' })
    channel.appendRow({ id: 'nudge' }, 'nudge')
    await room
    append(1)
    await committed(channel, 1)
    assert.deepEqual(ids(), [0, 'nudge', 1])
  })

  test('its budget, when no row has an offset', async (t) => {
    const { channel, ids } = await startNamed(t, { maxBufferedBytes: MIB })
    for (const id of range(5)) {
      channel.appendRow({ id, pad: incompressible(MIB / 2) })
      await channel.waitForFlush()
    }
    await until(() => ids().length >= 5)
    assert.deepEqual(ids(), range(5))
  })

  for (const [how, end] of [
    ['closes', ({ channel }) => channel.close({ waitForFlush: false })],
    [
      'fails',
      ({ emulator, channel }) => {
        emulator.fault({ status: 400 })
        return assert.rejects(commit(channel, 1))
      },
    ],
  ]) {
    test(`its budget, and returns it when it ${how}`, async (t) => {
      const named = await startNamed(t, { maxBufferedBytes: MIB })
      const row = { pad: incompressible(MIB / 2) }
      holdCommits(named.emulator)
      named.channel.appendRow({ id: 0, ...row }, offsetOf(0))
      await named.channel.waitForFlush()
      const other = await open(named.client, 'OTHER')
      assert.equal(thrown(() => other.appendRow(row)).errorCode, 'ReceiverSaturated')
      await end(named)
      await other.waitForCapacity()
      await other.appendRowWithWait({ id: 2, ...row }, offsetOf(2))
      assert.deepEqual(named.ids(), [2])
    })
  }
})
