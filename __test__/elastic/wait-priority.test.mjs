// A wait for much room gets its turn among waits for little, and a wait that cannot end does not stop the others.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { openInSchema, startConnection } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { fill, incompressible, MIB, padded, range, until, watch } from '../support/setup.mjs'
import { breathe } from '../support/size.mjs'

test("a stuck table's wait does not hold up callers that overlap on another table", async (t) => {
  const { fine, stuck } = await startBesideStuck(t)
  fill(stuck)
  const stuckWait = watch(stuck.waitForCapacity({ timeoutMs: 1500 }))
  await fine.waitForCapacity()
  while (stuckWait.state === 'pending') {
    await fine.waitForCapacity({ timeoutMs: 0 })
    await fine.appendRowWithWait({ id: 0 })
    await breathe()
  }
  assert.equal(stuckWait.error.errorCode, 'ReceiverSaturated')
})

describe('among small appends', { concurrency: true }, () => {
  for (const [latency, appends] of [
    [50, 10],
    [600, 4],
  ]) {
    test(`large appends are served while 20 tables refill the buffer, with answers after ${latency} ms`, async (t) => {
      const { properties } = await startMock(t, { append: () => delay(latency) })
      const { connection } = openInSchema(t, properties, { maxBufferedBytes: 4 * MIB })
      const [large, ...small] = range(21).map((table) => connection.table(`T${table}`))
      const [largeRow, smallRow] = [padded(0, 600_000), padded(0, 20_000)]
      await Promise.all([large.appendRowWithWait(largeRow), ...small.map((table) => table.appendRowWithWait(smallRow))])
      let isDone = false
      const loops = small.map(async (table) => {
        while (!isDone) await table.waitForCapacity().then(() => table.appendRow(smallRow))
      })
      try {
        await until(() => connection.getStats().bufferedBytes > 3 * MIB)
        // Each wait is too short to get priority by itself.
        const isServed = () =>
          large.waitForCapacity({ timeoutMs: 200 }).then(
            () => true,
            () => false,
          )
        for (let [served, timeouts] = [0, 0]; served < appends; ) {
          if (await isServed()) large.appendRow({ ...largeRow, id: served++ })
          else assert.ok(++timeouts < 150, `It was served ${served} times in 30 s`)
        }
      } finally {
        isDone = true
        await Promise.all(loops)
      }
    })
  }

  test("a Named channel's large append gets its turn soon after an outage", async (t) => {
    const options = { maxBufferedBytes: 4 * MIB, emulator: { latencyMs: 100 } }
    const { emulator, connection } = await startConnection(t, options)
    const open = async (table) => (await connection.openChannel(`T${table}`, { name: 'source' })).channel
    const [large, ...small] = await Promise.all(range(21).map(open))
    let [offset, isDone, mostPassedBy, largeAppends] = [0, false, 0, 0]
    const produce = async (channel, row) => {
      channel.appendRow(row, String(++offset))
      await channel.waitForFlush()
      while (!isDone) {
        const before = offset
        await channel.waitForCapacity()
        if (channel === large)
          [mostPassedBy, largeAppends] = [Math.max(mostPassedBy, offset - before), largeAppends + 1]
        channel.appendRow(row, String(++offset))
      }
    }
    const loops = [produce(large, padded(0, 600_000)), ...small.map((channel) => produce(channel, padded(0, 20_000)))]
    try {
      // The outages begin at different points of the large channel's wait, and last until the rows count as stuck.
      for (const startsAfterMs of [100, 200, 300, undefined]) {
        const enough = largeAppends + 3
        await until(() => largeAppends >= enough)
        if (startsAfterMs === undefined) break
        await delay(startsAfterMs)
        const end = emulator.fault({ on: 'all', status: 503, times: Infinity })
        await delay(2000)
        end()
      }
    } finally {
      isDone = true
    }
    await Promise.all(loops)
    assert.ok(mostPassedBy < 3000, `${mostPassedBy} appends passed it`)
  })
})

/** Sends small rows until the waits have ended, and gives how many times a wait for capacity did not pass at once. */
async function pausesOf(channel, waits, betweenRows = breathe) {
  const ended = watch(Promise.all(waits))
  let pauses = 0
  while (ended.state === 'pending') {
    await channel.waitForCapacity({ timeoutMs: 0 }).catch(() => {
      pauses++
      return channel.waitForCapacity()
    })
    await channel.appendRowWithWait({ id: 0 })
    await betweenRows()
  }
  assert.ifError(ended.error)
  return pauses
}

/** Priority lapses when the machine stalls, which cuts a pause in two. */
const assertPausedOnce = (pauses) => assert.ok(pauses === 1 || pauses === 2, `It paused ${pauses} times`)

async function startBesideStuck(t, options) {
  const mock = await startMock(t, { append: ({ path }) => (path.includes('STUCK') ? { status: 503 } : undefined) })
  const { connection } = openInSchema(t, mock.properties, options)
  const [fine, stuck] = ['FINE', 'STUCK'].map((name) => connection.table(name))
  await fine.appendRowWithWait({ id: 0 })
  async function waitInVain(table, bytes, { times = 1, timeoutMs }) {
    const channel = connection.table(table)
    assert.throws(() => channel.appendRow(padded(0, bytes)), { errorCode: 'ReceiverSaturated' })
    for (const _ of range(times)) {
      await assert.rejects(channel.waitForCapacity({ timeoutMs }), { errorCode: 'ReceiverSaturated' })
      await delay(400)
    }
  }
  return { fine, stuck, waitInVain }
}

describe('beside a stuck table', { concurrency: true }, () => {
  test('tables that wait in vain for the room of a stuck one hold up a healthy table only once', async (t) => {
    const { fine, stuck, waitInVain } = await startBesideStuck(t, { maxBufferedBytes: 4 * MIB })
    fill(stuck)
    const waits = range(4).map((table) => waitInVain(`LARGE${table}`, 2 * MIB, { timeoutMs: 4000 }))
    assertPausedOnce(await pausesOf(fine, waits))
  })

  test('short waits for the room of a stuck table soon stop holding up a healthy one', async (t) => {
    const { fine, stuck, waitInVain } = await startBesideStuck(t, { maxBufferedBytes: 4 * MIB })
    fill(stuck)
    const pauses = await pausesOf(fine, [waitInVain('LARGE', 2 * MIB, { times: 9, timeoutMs: 250 })])
    assert.ok(pauses <= 4, `It paused ${pauses} times`)
  })

  test('a stuck table whose new rows reach the spool stays stuck, and holds up a healthy one only once', async (t) => {
    const { fine, stuck, waitInVain } = await startBesideStuck(t, { spool: { maxBytes: 4 * MIB } })
    await stuck.appendRowToSpool({ text: incompressible(300_000) })
    const keepAppending = () => stuck.appendRowToSpool({ text: incompressible(3000) }).then(() => delay(20))
    assertPausedOnce(await pausesOf(fine, [waitInVain('LARGE', 2.8 * MIB, { timeoutMs: 6000 })], keepAppending))
  })
})
