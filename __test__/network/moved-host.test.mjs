// The backoff between lookups takes minutes, so it is tested in src/snowflake/host_lookups.rs.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { openConnection, SCHEMA, tableNames } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { captureLogs, emulate, until } from '../support/setup.mjs'

describe('an ingest host that gives no answer', { concurrency: true }, () => {
  test('is replaced by the one that the account names now', async (t) => {
    const stops = []
    const old = await startMock({ after: (stop) => stops.push(stop) })
    t.after(stops[0])
    const moved = await startMock(t)
    let current = old
    const account = await startMock(t, { hostname: () => ({ body: `127.0.0.1:${current.port}` }) })
    const connection = openConnection(t, { ...SCHEMA, properties: account.properties, retryTimeoutMs: 10_000 })
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    assert.equal(account.requests().length, 2)

    stops[0]()
    current = moved
    await connection.table('EVENTS').appendRowWithWait({ id: 1 })
    assert.deepEqual([moved.requests('append').length, account.requests('hostname').length], [1, 2])
  })

  test('is replaced after one timeout if it hangs', async (t) => {
    const [old, moved] = [await startMock(t), await startMock(t)]
    let current = old
    const account = await startMock(t, { hostname: () => ({ body: `127.0.0.1:${current.port}` }) })
    const connection = openConnection(t, { ...SCHEMA, properties: account.properties, requestTimeoutMs: 1500 })
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })

    old.script.append = old.script.status = () => new Promise(() => {})
    current = moved
    await connection.table('EVENTS').appendRowWithWait({ id: 1 })
    assert.deepEqual([old.requests('append').length, moved.requests('append').length], [2, 1])
  })

  test('leaves the connection healthy if the lookup is refused and the host comes back', async (t) => {
    const emulator = await emulate(t)
    const connection = openConnection(t, { ...SCHEMA, properties: emulator.properties })
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    emulator.fault({ on: 'hostname', status: 401, times: Infinity })
    const end = emulator.fault({ reset: true, times: Infinity })
    const append = connection.table('EVENTS').appendRowWithWait({ id: 1 })
    await until(() => emulator.requests.filter(({ kind }) => kind === 'hostname').length > 1, 10_000)
    end()
    await append
    assert.deepEqual(connection.health().problems, [])
  })

  test('is looked up once for all tables, and a lookup that fails leaves the token in use', async (t) => {
    const [emulator, logs] = [await emulate(t), captureLogs(t)]
    const connection = openConnection(t, { ...SCHEMA, properties: emulator.properties })
    await connection.ready()
    const end = emulator.fault({ on: 'all', reset: true, times: Infinity })
    const appends = tableNames(10).map((name) => connection.table(name).appendRowWithWait({ id: 0 }))
    const count = (kind) => emulator.requests.filter((request) => request.kind === kind).length
    await until(() => count('hostname') > 1, 10_000)
    end()
    await Promise.all(appends)
    assert.deepEqual([count('hostname'), count('token'), connection.health().ok], [2, 1, true])
    assert.ok(!logs.some(({ message }) => message.includes('Cannot renew')))
  })
})
