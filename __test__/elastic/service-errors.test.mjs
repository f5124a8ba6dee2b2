// How an append reacts to each answer of the service. For 401, see token-refresh.test.mjs.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { StreamingIngestError } from 'snowfeed'
import { formOf, holdAppends, idsIn, startMock, startWithMock } from '../support/mock.mjs'
import { fill, listen, MIB, numbered, outage, padded, range, rejection, start, until } from '../support/setup.mjs'

const TOO_LARGE = { status: 413, body: { code: 'REQUEST_BODY_TOO_LARGE' } }

describe('transient faults', () => {
  for (const [name, fault] of Object.entries({
    ...Object.fromEntries([408, 429, 499, 500, 502, 503, 504].map((status) => [status, { status }])),
    'a 503 in HTML': { status: 503, body: '<html><body>Service Unavailable</body></html>' },
    'a 404 in plain text': { status: 404, body: 'Not Found' },
    'a 404 in HTML': { status: 404, body: '<html>404</html>' },
    'a 404 with an empty body': { status: 404, body: '' },
    'a 404 in JSON with no code': { status: 404, body: { code: '', message: 'No route' } },
    'a reset': { reset: true },
    'a request that times out': { hang: true },
  })) {
    test(`${name} is retried under the same requestId`, async (t) => {
      const { emulator, channel, appends, ids } = await start(t, fault.hang && { requestTimeoutMs: 1000 })
      emulator.fault(fault)
      await channel.appendRowsWithWait(numbered(3))
      const { requestId } = appends()[0].query
      assert.deepEqual(
        appends().map((request) => request.query),
        ['0', '1'].map((retryCount) => ({ requestId, retryCount })),
      )
      assert.deepEqual(ids(), range(3))
    })
  }

  test('a retry sends the same bytes, though more rows have come', async (t) => {
    const { mock, channel } = await startWithMock(t, {}, { compression: 'zstd', maxInFlightRequests: 1 })
    const { held, release } = holdAppends(mock)
    channel.appendRow({ id: 0 })
    await until(() => held.length === 1)
    channel.appendRow({ id: 1 })
    release({ status: 503 })
    await channel.waitForFlush()
    const [first, ...later] = mock.requests('append')
    assert.deepEqual(later.find((request) => request.query.requestId === first.query.requestId).body, first.body)
  })

  test('the pause between attempts grows', async (t) => {
    const { emulator, channel, appends } = await start(t)
    emulator.fault({ status: 503, times: 4 })
    await channel.appendRowWithWait({ id: 0 })
    assert.ok(appends()[4].receivedAtMs - appends()[3].receivedAtMs >= 200)
  })

  test('Retry-After is honoured', async (t) => {
    const { emulator, channel, appends } = await start(t)
    emulator.fault({ status: 429, headers: { 'retry-after': '1' } })
    await channel.appendRowWithWait({ id: 0 })
    assert.ok(appends()[1].receivedAtMs - appends()[0].receivedAtMs >= 990)
  })

  test('a Retry-After that cannot be read is ignored', async (t) => {
    const { emulator, channel, ids } = await start(t)
    for (const value of ['soon', '-1', 'NaN']) emulator.fault({ status: 503, headers: { 'retry-after': value } })
    await channel.appendRowWithWait({ id: 0 })
    assert.deepEqual(ids(), [0])
  })

  test('a run of 429s leaves timers firing and the budget in force, and every row arrives', async (t) => {
    const { emulator, client, channel, appends, requests, ids } = await start(t, { maxBufferedBytes: MIB })
    const end = emulator.fault({ status: 429, times: Infinity })
    const accepted = range(fill(channel))
    // A row counts for an estimate until it has been written as JSON, which can leave room for a few more.
    const acceptedBytes = () => accepted.reduce((sum, id) => sum + `${JSON.stringify(padded(id))}\n`.length + 128, 0)
    await until(() => client.getStats().bufferedBytes === acceptedBytes())
    accepted.push(...range(fill(channel)))
    assert.ok(acceptedBytes() <= MIB, `${acceptedBytes()} bytes were accepted`)
    let ticks = 0
    const timer = setInterval(() => ticks++, 10)
    t.after(() => clearInterval(timer))
    await until(() => ticks >= 20 && appends().length >= 3)
    assert.equal(fill(channel), 0)
    end()
    await channel.waitForFlush()
    assert.deepEqual(
      ids(),
      accepted.toSorted((a, b) => a - b),
    )
    assert.deepEqual([requests('hostname').length, requests('token').length], [1, 1])
  })
})

describe('retryTimeoutMs', () => {
  test('ends the retries, and the channel stays usable', async (t) => {
    const { emulator, channel, appends, ids } = await start(t, { retryTimeoutMs: 300 })
    const end = outage(emulator)
    const error = await rejection(channel.appendRowWithWait({ id: 9 }))
    assert.deepEqual([error.errorCode, error.httpStatusCode, error.retryable], ['HttpRetriesExhaustedError', 500, true])
    assert.match(error.message, /503/)
    assert.equal(error.requestId, appends()[0].query.requestId)
    end()
    await channel.appendRowWithWait({ id: 0 })
    assert.deepEqual(ids(), [0])
  })

  for (const [name, fault, outcome] of [
    ['429s alone leave the rows not stored', { status: 429 }, 'not-stored'],
    ['lost replies leave the outcome unknown', { reset: true, stage: 'after' }, 'unknown'],
    ['500s leave the outcome unknown', { status: 500, stage: 'after' }, 'unknown'],
  ]) {
    test(name, async (t) => {
      const { emulator, channel } = await start(t, { retryTimeoutMs: 300 })
      emulator.fault({ ...fault, times: Infinity })
      await assert.rejects(channel.appendRowWithWait({ id: 0 }), { errorCode: 'HttpRetriesExhaustedError', outcome })
    })
  }
})

describe('final answers', () => {
  for (const [serverCode, object] of [
    ['ERR_DATABASE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED', /DB/],
    ['ERR_SCHEMA_DOES_NOT_EXIST_OR_NOT_AUTHORIZED', /PUBLIC/],
    ['ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED', /EVENTS/],
    ['ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED', /EVENTS/],
  ]) {
    test(`404 ${serverCode} fails at once, naming the object and its grants`, async (t) => {
      const { emulator, channel, appends } = await start(t)
      emulator.fault({ status: 404, body: { code: serverCode, message: 'Missing' } })
      const append = channel.appendRowWithWait({ id: 0 })
      await assert.rejects(append, {
        errorCode: 'SfApiNotFoundError',
        httpStatusCode: 404,
        serverCode,
        message: object,
      })
      await assert.rejects(append, { message: /USAGE|INSERT|OPERATE/, outcome: 'not-stored', retryable: false })
      assert.equal(appends().length, 1)
    })
  }

  test('the code is read from code, error_code or a bare JSON string', async (t) => {
    const { emulator, channel } = await start(t)
    const serverCode = 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED'
    for (const body of [{ code: serverCode }, { error_code: serverCode }, JSON.stringify(serverCode)]) {
      emulator.fault({ status: 404, body })
      await assert.rejects(channel.appendRowWithWait({ id: 0 }), { errorCode: 'SfApiNotFoundError', serverCode })
    }
  })

  for (const [status, errorCode] of [
    [400, 'SfApiUserError'],
    [405, 'SfApiUserError'],
    [422, 'SfApiUserError'],
  ]) {
    test(`${status} fails that batch only`, async (t) => {
      const { emulator, channel, appends, ids } = await start(t)
      emulator.fault({ status, body: { code: 'ERR_ODD', message: 'Odd' } })
      const error = await rejection(channel.appendRowWithWait({ id: 9 }))
      assert.ok(error instanceof StreamingIngestError)
      assert.deepEqual(
        [error.errorCode, error.serverCode, error.requestId, error.outcome, error.retryable],
        [errorCode, 'ERR_ODD', appends()[0].query.requestId, 'not-stored', false],
      )
      await channel.appendRowWithWait({ id: 0 })
      assert.deepEqual(ids(), [0])
    })
  }

  test('a refusal after a lost reply leaves the outcome unknown', async (t) => {
    const { emulator, channel, ids } = await start(t)
    emulator.fault({ reset: true, stage: 'after' })
    emulator.fault({ status: 400, when: (request) => request.query.retryCount === '1' })
    await assert.rejects(channel.appendRowWithWait({ id: 0 }), { errorCode: 'SfApiUserError', outcome: 'unknown' })
    assert.deepEqual(ids(), [0])
  })
})

describe('a 200 that is no acknowledgement', () => {
  for (const [name, body] of [
    ["a proxy's page", '<html>Please sign in</html>'],
    ['an empty body', ''],
    ['a non-zero status_code', { status_code: 7, message: 'Not taken' }],
  ]) {
    test(`${name} never resolves an append`, async (t) => {
      const { emulator, channel } = await start(t, { retryTimeoutMs: 200 })
      emulator.fault({ status: 200, body, times: Infinity })
      await assert.rejects(channel.appendRowWithWait({ id: 0 }), { httpStatusCode: 500 })
    })
  }

  test('every known form of success does', async (t) => {
    const { emulator, channel, appends } = await start(t)
    const bodies = [{}, { message: 'OK' }, { status_code: 0, next_continuation_token: '0_1', unknown: [] }]
    for (const body of bodies) {
      emulator.fault({ status: 200, body, stage: 'after' })
      await channel.appendRowWithWait({ id: 0 })
    }
    assert.equal(appends().length, bodies.length)
  })
})

describe('413', () => {
  test('splits the batch until it fits, and each row lands once', async (t) => {
    const { emulator, channel, appends, ids } = await start(t)
    const heard = listen(channel)
    emulator.fault({ ...TOO_LARGE, when: (request) => request.rowCount > 10, times: Infinity })
    await Promise.all(numbered(100).map((row) => channel.appendRowWithWait(row, row.id)))
    assert.deepEqual(ids(), range(100))
    assert.equal(heard.successes.flatMap((detail) => detail.appendTokens).length, 100)
    assert.equal(new Set(appends().map((request) => request.query.requestId)).size, appends().length)
  })

  test('fails only the row that cannot be split further', async (t) => {
    const append = (request) => (idsIn(request).includes(5) ? TOO_LARGE : undefined)
    const { channel } = await startWithMock(t, { append })
    const results = await Promise.allSettled(numbered(8).map((row) => channel.appendRowWithWait(row)))
    assert.deepEqual(
      results.map((result) => result.reason?.errorCode),
      range(8).map((id) => (id === 5 ? 'InvalidRequest' : undefined)),
    )
  })

  test('after a lost reply, both halves are flagged as possible duplicates', async (t) => {
    const { emulator, channel, ids } = await start(t)
    const heard = listen(channel)
    emulator.fault({ reset: true, stage: 'after' })
    emulator.fault({ ...TOO_LARGE, when: (request) => request.query.retryCount === '1' })
    await Promise.all(numbered(2).map((row) => channel.appendRowWithWait(row, row.id)))
    assert.deepEqual(ids(), [0, 0, 1, 1])
    assert.deepEqual(
      heard.successes.map((detail) => detail.retryCount > 0),
      [true, true],
    )
  })
})

describe('410', () => {
  test('moves all requests to the new ingest host, with one handshake', async (t) => {
    const next = await startMock(t)
    const { mock, channel } = await startWithMock(t)
    const { held, release } = holdAppends(mock)
    for (const id of range(4)) {
      channel.appendRow({ id })
      channel.initiateFlush()
      await until(() => held.length === id + 1)
    }
    mock.script.hostname = () => ({ body: `127.0.0.1:${next.port}` })
    release({ status: 410, body: '' })
    await channel.waitForFlush()
    assert.deepEqual(next.requests('append').flatMap(idsIn).sort(), range(4))
    assert.deepEqual([mock.requests('hostname').length, mock.requests('token').length], [2, 2])
    assert.match(formOf(mock.requests('token')[1]).scope, /^127\.0\.0\.1/)
  })

  test('is outlasted, even when the handshake falters too', async (t) => {
    const { emulator, channel, ids } = await start(t)
    await channel.appendRowsWithWait(numbered(300))
    emulator.fault({ status: 410, times: 2 })
    emulator.fault({ on: 'hostname', status: 503 })
    emulator.fault({ on: 'token', reset: true })
    await channel.appendRowsWithWait(numbered(900).slice(300))
    assert.deepEqual(ids(), range(900))
  })
})
