import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { BOUNDED, REFUSED_SIGN_IN, startConnection, tableNames } from '../support/connections.mjs'
import { foregroundKinds, range, rejection, until } from '../support/setup.mjs'

const everyCall = (emulator, fault) => emulator.fault({ on: 'all', times: Infinity, ...fault })

describe('ready', { ...BOUNDED, concurrency: true }, () => {
  test('signs in once, for all callers and for later appends', async (t) => {
    const { connection, emulator } = await startConnection(t)
    const kinds = () => emulator.requests.map(({ kind }) => kind)
    await Promise.all(range(5).map(() => connection.ready()))
    assert.deepEqual(kinds(), ['hostname', 'token'])
    await connection.ready()
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    assert.deepEqual(foregroundKinds(emulator.requests), ['hostname', 'token', 'append'])
  })

  for (const [name, spool] of [
    ['without a spool', undefined],
    ['with a spool', {}],
  ]) {
    test(`rejects with the cause of a refusal, and may be called again, ${name}`, async (t) => {
      const { connection, emulator, requests } = await startConnection(t, { spool })
      const end = everyCall(emulator, REFUSED_SIGN_IN)
      await assert.rejects(connection.ready(), { errorCode: 'SfApiAuthError', serverCode: '390144' })
      await assert.rejects(connection.ready(), { errorCode: 'SfApiAuthError' })
      end()
      await connection.ready()
      assert.equal(requests('token').at(-1).status, 200)
    })
  }

  test('waits out transient faults', async (t) => {
    const { connection, emulator, requests } = await startConnection(t)
    emulator.fault({ on: 'token', status: 503, times: 2 })
    await connection.ready()
    assert.deepEqual(
      requests('token').map(({ status }) => status),
      [503, 503, 200],
    )
  })

  for (const [name, fault] of [
    ['fails', { status: 503 }],
    ['never answers', { hang: true }],
  ]) {
    test(`gives up at connectTimeoutMs on a server that ${name}`, { timeout: 20_000 }, async (t) => {
      const { connection, emulator } = await startConnection(t, { connectTimeoutMs: 200 })
      everyCall(emulator, fault)
      await assert.rejects(connection.ready(), { errorCode: 'HttpRetriesExhaustedError' })
    })
  }

  test('gives up at its own timeout, and succeeds later', { timeout: 20_000 }, async (t) => {
    const { connection, emulator } = await startConnection(t)
    const end = everyCall(emulator, { status: 503 })
    for (const wait of [50, { timeoutMs: 50 }]) {
      await assert.rejects(connection.ready(wait), { name: 'StreamingIngestError', retryable: true })
    }
    end()
    await connection.ready()
  })

  test("rejects with a signal's reason, and leaves other callers waiting", async (t) => {
    const { connection, emulator, requests } = await startConnection(t)
    const end = everyCall(emulator, { status: 503 })
    const [controller, reason] = [new AbortController(), new Error('No longer needed')]
    const [aborted, other] = [rejection(connection.ready({ signal: controller.signal })), connection.ready()]
    await until(() => requests('hostname').length > 0)
    controller.abort(reason)
    assert.equal(await aborted, reason)
    end()
    await other
  })

  test('rejects when the connection closes first', async (t) => {
    const { connection, emulator, requests } = await startConnection(t)
    everyCall(emulator, { hang: true })
    const waiting = rejection(connection.ready())
    await until(() => requests('hostname').length > 0)
    await connection.close()
    assert.equal((await waiting).errorCode, 'ClosedClientError')
  })
})

describe('after a failed sign-in', { ...BOUNDED, concurrency: true }, () => {
  for (const [cause, fault, errorCode] of [
    ['a refusal', REFUSED_SIGN_IN, 'SfApiAuthError'],
    ['an unknown account', { status: 404, body: '<html>Not found</html>' }, 'SfApiNotFoundError'],
    ['an outage', { status: 503 }, 'HttpRetriesExhaustedError'],
  ]) {
    test(`by ${cause}, the appends that waited fail as not stored, and the next ones land`, async (t) => {
      const { connection, emulator, ids } = await startConnection(t, { retryTimeoutMs: 2000 })
      const names = tableNames(3)
      const appendToAll = (id) => names.map((name) => connection.table(name).appendRowWithWait({ id }))
      const end = everyCall(emulator, fault)
      for (const error of await Promise.all(appendToAll(0).map(rejection))) {
        assert.deepEqual([error.errorCode, error.outcome], [errorCode, 'not-stored'])
      }
      end()
      // In an outage the backoff may have grown past retryTimeoutMs, which would fail an append before its attempt.
      if (fault.status === 503) await connection.ready()
      await Promise.all(appendToAll(1))
      assert.deepEqual(names.map(ids), [[1], [1], [1]])
    })
  }

  test('spooled rows wait, and land by themselves', async (t) => {
    const { connection, emulator, requests, ids } = await startConnection(t, { spool: {} })
    const end = everyCall(emulator, REFUSED_SIGN_IN)
    await Promise.all(['A', 'B'].map((name) => connection.table(name).appendRowToSpool({ id: 0 })))
    await until(() => requests('hostname').some(({ status }) => status === 401))
    end()
    await until(() => ids('A').length > 0 && ids('B').length > 0)
    assert.deepEqual([ids('A'), ids('B'), connection.getStats().rowsFailed], [[0], [0], 0])
  })
})
