import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { finished, pipeline } from 'node:stream/promises'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { openInSchema, startConnection } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { fill, MIB, numbered, outage, padded, range, rejection, start, until, watch } from '../support/setup.mjs'

const SMALL = { maxBufferedBytes: MIB }

/** Rows of 1 kB. `state` tells how many were taken, and whether the reader let go. */
function source(count) {
  const state = { taken: 0, released: false }
  function* generate() {
    try {
      while (state.taken < count) yield padded(state.taken++)
    } finally {
      state.released = true
    }
  }
  return { rows: generate(), state }
}

const retried = (appends) => until(() => appends().some((request) => request.query.retryCount === '2'))

describe('waitForCapacity', () => {
  test('resolves beside stuck tables, on a new table and after one large append', async (t) => {
    const mock = await startMock(t, { append: ({ path }) => (path.includes('STUCK') ? { status: 503 } : undefined) })
    const { connection } = openInSchema(t, mock.properties)
    const [used, unused] = [connection.table('USED'), connection.table('UNUSED')]
    await used.appendRowsWithWait(range(4000).map((id) => padded(id)))
    for (const table of range(5)) fill(connection.table(`STUCK${table}`))
    for (const channel of [used, unused, used]) {
      await channel.waitForCapacity({ timeoutMs: 30_000 })
      await channel.appendRowWithWait({ id: 0 })
    }
  })

  test("resolves beside a stuck table while the table's other callers keep appending", async (t) => {
    const append = ({ path }) => (path.includes('STUCK') ? { status: 503 } : delay(100))
    const { connection } = openInSchema(t, (await startMock(t, { append })).properties)
    const channel = connection.table('BUSY')
    const rows = range(350).map((id) => padded(id, 10_000))
    await channel.appendRowsWithWait(rows)
    fill(connection.table('STUCK'))
    const wait = watch(channel.waitForCapacity({ timeoutMs: 30_000 }))
    while (wait.state === 'pending') {
      await channel.appendRowsWithWait(rows)
      await delay(100)
    }
    assert.equal(wait.state, 'resolved')
  })

  test('resolves when the buffer has room', async (t) => {
    const { emulator, channel } = await start(t)
    outage(emulator)
    const append = watch(channel.appendRowWithWait({ id: 0 }))
    await channel.waitForCapacity()
    assert.equal(append.state, 'pending')
  })

  test('waits while the buffer is full', async (t) => {
    const { emulator, channel, appends, ids } = await start(t, SMALL)
    const end = outage(emulator)
    const accepted = fill(channel)
    const waits = [channel.waitForCapacity(), channel.waitForCapacity()]
    const first = watch(waits[0])
    await retried(appends)
    assert.equal(first.state, 'pending')
    end()
    await Promise.all(waits)
    channel.appendRow(padded(accepted))
    await channel.waitForFlush()
    assert.deepEqual(ids(), range(accepted + 1))
  })

  test('waits for room enough for the append that was refused', async (t) => {
    const { emulator, channel, appends } = await start(t, SMALL)
    const end = outage(emulator)
    channel.appendRow(padded(0, 200_000))
    assert.throws(() => channel.appendRow(padded(1, 900_000)), { errorCode: 'ReceiverSaturated' })
    const capacity = channel.waitForCapacity()
    const wait = watch(capacity)
    await retried(appends)
    assert.equal(wait.state, 'pending')
    end()
    await capacity
    await channel.appendRowWithWait(padded(1, 900_000))
  })

  test('serves callers in the order in which they asked, however late room comes', async (t) => {
    const { emulator, channel } = await start(t, SMALL)
    const end = outage(emulator)
    fill(channel)
    const order = []
    const produce = async (id) => {
      await channel.waitForCapacity()
      channel.appendRow(padded(id))
      order.push(id)
    }
    const early = range(2000).map(produce)
    end()
    await early[0]
    await Promise.all([...early, produce(2000)])
    assert.deepEqual(order, range(2001))
  })

  test('keeps room for callers that arrive in different turns, and append later', async (t) => {
    const { channel, client } = await start(t, { maxBufferedBytes: 8 * 2 ** 20 })
    await channel.appendRowWithWait(padded(0, 100_000))
    const gate = delay(100)
    const handle = async (id) => {
      await channel.waitForCapacity()
      await gate
      channel.appendRow(padded(id, 100_000))
    }
    const handlers = []
    for (const id of range(200)) {
      handlers.push(handle(id))
      await new Promise(setImmediate)
    }
    await Promise.all(handlers)
    assert.equal(client.getStats().refusals, 0)
  })

  test('keeps room for callers that overlap for longer than it is kept for one', async (t) => {
    const { emulator, channel } = await start(t, { maxBufferedBytes: 8 * MIB })
    const row = padded(0, 450_000)
    await channel.appendRowWithWait(row)
    outage(emulator)
    const callers = range(4)
    await Promise.all(callers.map(() => channel.waitForCapacity()))
    for (;;) {
      const next = watch(channel.waitForCapacity())
      await delay(45)
      if (next.state === 'pending') break
      channel.appendRow(row)
    }
    for (const _ of callers) assert.doesNotThrow(() => channel.appendRow(row))
  })

  test('keeps the room for refused appends while smaller ones go first', async (t) => {
    const { emulator, channel } = await start(t, { maxBufferedBytes: 8 * MIB })
    const end = outage(emulator)
    const [small, ...refused] = [10_000, 2_000_000, 500_000].map((bytes) => padded(0, bytes))
    fill(channel)
    const waits = refused.map((row) => {
      assert.throws(() => channel.appendRow(row), { errorCode: 'ReceiverSaturated' })
      return channel.waitForCapacity()
    })
    end()
    await Promise.all(waits)
    // An append that gets room ends the larger claims for those who ask later. This one uses its caller's.
    channel.appendRow(refused[1])
    // No timer runs from here on, so no claim runs out and no row leaves.
    for (;;) {
      const wait = watch(channel.waitForCapacity())
      await Promise.resolve().then().then().then().then().then()
      if (wait.state === 'pending') break
      channel.appendRow(small)
    }
    assert.doesNotThrow(() => channel.appendRow(refused[0]))
  })

  test("serves a table with large appends while another's callers never stop", async (t) => {
    const { connection } = await startConnection(t, { maxBufferedBytes: 8 * 2 ** 20 })
    const [large, small] = ['LARGE', 'SMALL'].map((name) => connection.table(name))
    await large.appendRowWithWait(padded(0, 3_000_000))
    await small.appendRowWithWait({ id: 0 })
    await small.waitForCapacity()
    const waiting = watch(large.waitForCapacity())
    await new Promise(setImmediate)
    assert.equal(waiting.state, 'resolved')
  })

  test('keeps no room for long for callers that never append', async (t) => {
    const { client, channel } = await start(t, SMALL)
    await channel.appendRowWithWait(padded(0, 100_000))
    await Promise.all(range(8).map(() => channel.waitForCapacity()))
    for (const _ of range(5000)) await channel.waitForCapacity()
    assert.equal(client.getStats().bufferedBytes, 0)
    await channel.appendRowWithWait(padded(1, 900_000))
  })

  test('ends with a timeout, an abort or the client', async (t) => {
    const { emulator, client, channel } = await start(t, SMALL)
    outage(emulator)
    fill(channel)
    assert.ok([408, 429].includes((await rejection(channel.waitForCapacity(10))).httpStatusCode))
    const controller = new AbortController()
    const aborted = rejection(channel.waitForCapacity({ signal: controller.signal }))
    controller.abort('enough')
    assert.equal(await aborted, 'enough')
    const closed = rejection(channel.waitForCapacity())
    await client.close({ waitForFlush: false }).catch(() => {})
    assert.equal((await closed).httpStatusCode, 409)
  })
})

describe('appendAll', () => {
  test('takes arrays and async iterables, and resolves with the count once all are stored', async (t) => {
    const { channel, ids } = await start(t)
    assert.equal(await channel.appendAll([]), 0)
    assert.equal(await channel.appendAll(numbered(3)), 3)
    assert.deepEqual(ids(), range(3))
    assert.equal(await channel.appendAll(Readable.from([{ id: 3 }, { id: 4 }])), 2)
    assert.deepEqual(ids(), range(5))
  })

  test('captures each row before it reads the next', async (t) => {
    const { channel, ids } = await start(t, SMALL)
    function* reuseOneObject() {
      const row = padded(0)
      for (; row.id < 3000; row.id++) yield row
    }
    await channel.appendAll(reuseOneObject())
    assert.deepEqual(ids(), range(3000))
  })

  test('sends the rows of a slow source as they come', async (t) => {
    const { channel, ids } = await start(t)
    async function* afterTheFirstLands() {
      yield { id: 0 }
      await until(() => ids().length === 1)
      yield { id: 1 }
    }
    assert.equal(await channel.appendAll(afterTheFirstLands()), 2)
  })

  test('rejects for a bad row, a broken source or no source', async (t) => {
    const { channel } = await start(t)
    await assert.rejects(channel.appendAll([{ id: 0 }, 'bad']), { errorCode: 'InvalidArgument' })
    const cause = new Error('source broke')
    function* broken() {
      yield { id: 1 }
      throw cause
    }
    assert.equal(await rejection(channel.appendAll(broken())), cause)
    await assert.rejects(async () => channel.appendAll(7), { errorCode: 'InvalidArgument' })
  })

  test('rejects when a batch fails, and lets go of the source', async (t) => {
    const { emulator, channel } = await start(t, SMALL)
    emulator.fault({ status: 400 })
    const { rows, state } = source(50_000)
    await assert.rejects(channel.appendAll(rows), { errorCode: 'SfApiUserError' })
    assert.ok(state.released && state.taken < 50_000)
    await channel.waitForFlush()
  })

  test('rejects with the reason of an abort, and what it had appended still lands', async (t) => {
    const { emulator, channel, appends, ids } = await start(t, SMALL)
    const end = outage(emulator)
    const controller = new AbortController()
    const { rows, state } = source(5000)
    const all = rejection(channel.appendAll(rows, { signal: controller.signal }))
    await retried(appends)
    controller.abort('enough')
    assert.equal(await all, 'enough')
    assert.ok(state.released)
    end()
    await channel.waitForFlush()
    assert.ok(ids().length > 500)
    assert.deepEqual(ids(), range(ids().length))
  })

  test('reports a failed batch while its source is silent', async (t) => {
    const { emulator, channel } = await start(t)
    emulator.fault({ status: 400 })
    const silent = new Readable({ objectMode: true, read() {} })
    silent.push({ id: 0 })
    const all = watch(channel.appendAll(silent))
    await until(() => emulator.requests.at(-1).status === 400)
    await channel.waitForFlush()
    await new Promise(setImmediate)
    assert.equal(all.error?.errorCode, 'SfApiUserError')
  })

  test('can be aborted while its source is silent', async (t) => {
    const { channel, ids } = await start(t)
    const controller = new AbortController()
    const silent = new Readable({ objectMode: true, read() {} })
    silent.push({ id: 0 })
    const all = watch(channel.appendAll(silent, { signal: controller.signal }))
    await until(() => ids().length === 1)
    controller.abort('enough')
    await until(() => all.state === 'rejected')
    assert.equal(all.error, 'enough')
  })
})

describe('createWriteStream', () => {
  test('finishes only when its rows are acknowledged, and leaves the channel open', async (t) => {
    const { emulator, channel, appends, ids } = await start(t)
    const end = outage(emulator)
    const stream = channel.createWriteStream()
    stream.write({ id: 0 })
    stream.end({ id: 1 })
    await retried(appends)
    assert.equal(stream.writableFinished, false)
    end()
    await finished(stream)
    assert.deepEqual(ids(), [0, 1])
    assert.equal(channel.isClosed, false)
  })

  test('fails for a bad row, a failed batch or a closed client', async (t) => {
    const { emulator, client, channel } = await start(t)
    const send = (rows) => pipeline(Readable.from(rows), channel.createWriteStream())
    await assert.rejects(send(['bad']), { errorCode: 'InvalidArgument' })
    emulator.fault({ status: 400 })
    await assert.rejects(send(numbered(1)), { errorCode: 'SfApiUserError' })
    await client.close()
    await assert.rejects(async () => send(numbered(1)), { errorCode: 'ClosedElasticChannelError' })
  })

  test("is not failed by another writer's rows", async (t) => {
    const { emulator, channel, appends, ids } = await start(t)
    emulator.fault({ status: 400 })
    channel.appendRow({ id: 9 })
    await until(() => appends()[0]?.status === 400)
    await pipeline(Readable.from(numbered(2)), channel.createWriteStream())
    assert.deepEqual(ids(), [0, 1])
    await assert.rejects(channel.waitForFlush(), { errorCode: 'SfApiUserError' })
  })
})
