// A leg behaves as it does alone, whatever kind of object it is and however deep it lies.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { fanOut } from 'snowfeed'
import { runProgram } from '../support/child.mjs'
import { mockClickHouse } from '../support/clickhouse.mjs'
import { MISSING_TABLE, startConnection, tableOf } from '../support/connections.mjs'
import {
  captureLogs,
  emulate,
  fill,
  MIB,
  numbered,
  outage,
  padded,
  range,
  rejection,
  start,
  until,
} from '../support/setup.mjs'
import { BOUNDED, FLUSH_MS, startSpool } from '../support/spool.mjs'

const SHAPES = {
  'a fan-out': (leg, other) => fanOut({ leg, other }),
  'a nested fan-out': (leg, other) => fanOut({ inner: fanOut({ leg }), other }),
}
const APPENDS = {
  appendRow: (channel, row) => channel.appendRow(row),
  appendRows: (channel, row) => channel.appendRows([row]),
  appendRowsToSpool: (channel, row) => channel.appendRowsToSpool([row]),
}

describe('a spooled leg keeps more rows through its outage than its memory holds', {
  ...BOUNDED,
  concurrency: true,
}, () => {
  for (const [shape, join] of Object.entries(SHAPES)) {
    for (const [method, append] of Object.entries(APPENDS)) {
      test(`${method} on ${shape}`, async (t) => {
        const { emulator, open, ids } = await startSpool(t)
        const clickhouse = await mockClickHouse(t)
        const end = outage(emulator)
        const { channel } = await open({ maxBufferedBytes: MIB })
        const both = join(channel, await clickhouse.open({ lingerMs: 5 }))
        for (const row of numbered(10_000)) {
          // Waiting for the disk now and then keeps the rows that are not yet written within the budget.
          if (row.id % 500 === 499) await both.appendRowToSpool(row)
          else append(both, row)
        }
        end()
        await both.close({ timeoutMs: FLUSH_MS })
        assert.deepEqual([ids(), clickhouse.ids()], [range(10_000), range(10_000)])
      })
    }
  }
})

describe('an object that has only the methods of Leg', { ...BOUNDED, concurrency: true }, () => {
  const METHODS = [
    'appendRowWithWait',
    'appendRowsWithWait',
    'appendJsonWithWait',
    'appendRowToSpool',
    'initiateFlush',
    'waitForFlush',
    'waitForCapacity',
  ]

  async function startWrapped(t, options) {
    const started = await start(t, options)
    const { channel } = started
    const wrapped = Object.fromEntries(METHODS.map((name) => [name, (...args) => channel[name](...args)]))
    return { ...started, all: fanOut({ wrapped }) }
  }

  test('gets every kind of append', async (t) => {
    const { all, ids } = await startWrapped(t)
    all.appendRow({ id: 0 })
    all.appendRows([{ id: 1 }])
    await all.appendRowWithWait({ id: 2 })
    await all.appendRowsWithWait([{ id: 3 }])
    await all.appendJsonWithWait('{"id":4}')
    await all.appendRowToSpool({ id: 5 })
    await all.appendRowsToSpool([{ id: 6 }, { id: 7 }])
    await all.close()
    assert.deepEqual(ids(), range(8))
  })

  test('holds appendAll back', async (t) => {
    const { all, ids } = await startWrapped(t, { maxBufferedBytes: MIB / 4 })
    assert.equal(await all.appendAll(range(2000).map((id) => padded(id))), 2000)
    assert.deepEqual(ids(), range(2000))
  })

  test('has its failures reported', async (t) => {
    const { all, emulator } = await startWrapped(t)
    emulator.fault({ status: 400 })
    all.appendRow({ id: 0 })
    const error = await rejection(all.waitForFlush())
    assert.deepEqual([error.outcome, error.legs.wrapped.errorCode], ['not-stored', 'SfApiUserError'])
  })
})

for (const [name, shape] of Object.entries(SHAPES)) {
  describe(`a failure that nobody hears, in ${name} over a connection's tables`, BOUNDED, () => {
    async function failOneLeg(t) {
      const { connection, emulator } = await startConnection(t)
      emulator.fault({ ...MISSING_TABLE, times: Infinity, when: (request) => tableOf(request) === 'MISSING' })
      const channel = shape(connection.table('MISSING'), connection.table('EVENTS'))
      captureLogs(t)
      channel.appendRow({ id: 0 })
      return { connection, channel }
    }

    test("rejects the connection's close", async (t) => {
      const { connection } = await failOneLeg(t)
      await assert.rejects(connection.close(), { errorCode: 'FanOutError' })
    })

    test("rejects the failed leg's flush while another leg has yet to answer", async (t) => {
      const { connection, emulator } = await startConnection(t)
      emulator.fault({ ...MISSING_TABLE, times: Infinity })
      const slow = await startConnection(t)
      outage(slow.emulator)
      shape(connection.table('MISSING'), slow.connection.table('EVENTS')).appendRow({ id: 0 })
      await assert.rejects(connection.table('MISSING').waitForFlush(), { errorCode: 'FanOutError' })
      await connection.close()
    })

    test("rejects the connection's flush if the leg refused the row", async (t) => {
      const { connection, emulator } = await startConnection(t, { maxBufferedBytes: MIB })
      const other = await startConnection(t)
      const endOutage = outage(emulator)
      captureLogs(t)
      fill(connection.table('FULL'))
      shape(connection.table('FULL'), other.connection.table('EVENTS')).appendRow(padded(0, 2000))
      endOutage()
      await assert.rejects(connection.waitForFlush(), { errorCode: 'FanOutError' })
    })

    test("does not hide a failure of the leg's own rows", async (t) => {
      const { connection, channel } = await failOneLeg(t)
      await until(() => connection.getStats().rowsFailed === 1)
      connection.table('MISSING').appendRow({ id: 1 })
      await assert.rejects(channel.waitForFlush(), { errorCode: 'SfApiNotFoundError' })
      await assert.rejects(channel.waitForFlush(), { errorCode: 'FanOutError' })
      await connection.close()
    })

    test('rejects only one flush', async (t) => {
      const { connection, channel } = await failOneLeg(t)
      await assert.rejects(channel.waitForFlush(), { errorCode: 'FanOutError' })
      await channel.waitForFlush()
      await connection.close()
    })
  })
}

test('a few rows that wait for a leg do not keep the memory of all the rows between them', BOUNDED, async (t) => {
  const emulator = await emulate(t)
  outage(emulator)
  const options = { properties: emulator.properties }
  const { stdout, stderr } = await runProgram(t, 'rare-leg.mjs', options, { execArgv: ['--expose-gc'] }).exited
  assert.ok(Number.parseInt(stdout, 10) < 5e6, stdout + stderr)
})
