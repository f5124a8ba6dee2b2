import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { holdAppends, scopedToken, startWithMock } from '../support/mock.mjs'
import { numbered, range, start, until } from '../support/setup.mjs'

test('an expired token is replaced, and the rows land once', async (t) => {
  const { emulator, channel, appends, requests, ids } = await start(t)
  for (const id of range(3)) {
    emulator.fault({ expireTokens: true })
    await channel.appendRowWithWait({ id })
  }
  assert.deepEqual(
    appends().map((request) => request.status),
    [401, 200, 401, 200, 401, 200],
  )
  assert.deepEqual([requests('token').length, ids()], [4, range(3)])
})

test('a status call replaces an expired token too', async (t) => {
  const { emulator, channel } = await start(t)
  await channel.appendRowWithWait({ id: 0 })
  emulator.fault({ on: 'status', expireTokens: true })
  assert.equal((await channel.getChannelStatus()).rowsInsertedCount, 1)
})

test('requests that are refused together share one refresh', async (t) => {
  const { mock, channel } = await startWithMock(t)
  const { held, release } = holdAppends(mock)
  for (const id of range(6)) {
    channel.appendRow({ id })
    channel.initiateFlush()
    await until(() => held.length === id + 1)
  }
  release({ status: 401, body: { code: '390303' } })
  await channel.waitForFlush()
  assert.deepEqual([mock.requests('token').length, mock.requests('append').length], [2, 12])
})

test('a token is replaced before it expires', async (t) => {
  const shortLived = scopedToken('short-lived', 2)
  const replies = [{ body: shortLived }]
  const { mock, channel } = await startWithMock(t, { token: () => replies.shift() })
  const expiresAtMs = 1000 * JSON.parse(Buffer.from(shortLived.split('.')[1], 'base64url')).exp
  await until(() => Date.now() > expiresAtMs - 50)
  await channel.appendRowWithWait({ id: 0 })
  assert.notEqual(mock.requests('append')[0].bearer, shortLived)
})

for (const [name, token] of [
  ['a token with an hour to live', scopedToken()],
  ['a token with ten minutes to live', scopedToken(0, 600)],
  ['a token whose expiry cannot be read', 'opaque'],
]) {
  test(`${name} is reused`, async (t) => {
    const { mock, channel } = await startWithMock(t, { token: () => ({ body: token }) })
    for (const row of numbered(3)) await channel.appendRowWithWait(row)
    assert.equal(mock.requests('token').length, 1)
  })
}

describe('a refresh while the old token is valid holds up no append', { concurrency: true, timeout: 40_000 }, () => {
  for (const [name, replyWhileBroken] of Object.entries({
    'never answers': (repaired) => repaired,
    fails: () => ({ status: 503 }),
    refuses: () => ({ status: 401, body: { code: '390144' } }),
  })) {
    test(`when the token endpoint ${name}`, async (t) => {
      // Its refresh is due after 12 s, which leaves 4 s in which the appends below need no other token.
      const old = scopedToken('old', 16)
      const { mock, channel } = await startWithMock(t, { token: () => ({ body: old }) })
      let repair
      const repaired = new Promise((resolve) => {
        repair = resolve
      })
      mock.script.token = () => replyWhileBroken(repaired)
      async function appendUntil(condition) {
        while (!condition()) await Promise.all([channel.appendRowWithWait({ id: 0 }), delay(100)])
      }
      const bearers = () => new Set(mock.requests('append').map((request) => request.bearer))

      await appendUntil(() => mock.requests('token').length > 1)
      for (const row of numbered(3)) await channel.appendRowWithWait(row)
      assert.deepEqual(bearers(), new Set([old]))

      mock.script.token = undefined
      repair()
      await appendUntil(() => bearers().size > 1)
    })
  }
})

test('an idle client does not refresh its token', async (t) => {
  const { mock } = await startWithMock(t, { token: () => ({ body: scopedToken('short-lived', 2) }) })
  // The delay is the token's whole life.
  await delay(2000)
  assert.equal(mock.requests('token').length, 1)
})

test('a refresh outlasts transient faults', async (t) => {
  const { emulator, channel, ids } = await start(t)
  emulator.fault({ expireTokens: true })
  emulator.fault({ on: 'token', status: 503, times: 2 })
  await channel.appendRowWithWait({ id: 0 })
  assert.deepEqual(ids(), [0])
})

for (const [where, on] of [
  ['from the ingest host', 'append'],
  ['everywhere', 'all'],
]) {
  test(`401 ${where} rejects pending appends after few refreshes, and the client can recover`, async (t) => {
    const { emulator, channel, requests, ids } = await start(t)
    const end = emulator.fault({ on, status: 401, body: 'Who goes there?', times: Infinity })
    const results = await Promise.allSettled(numbered(3).map((row) => channel.appendRowWithWait(row)))
    assert.deepEqual(
      results.map(({ reason }) => [reason?.errorCode, reason?.outcome]),
      Array(3).fill(['SfApiAuthError', 'not-stored']),
    )
    assert.ok(requests('token').length <= 15, `${requests('token').length} sign-ins`)
    end()
    await until(() =>
      channel.appendRowWithWait({ id: 3 }).then(
        () => true,
        () => false,
      ),
    )
    assert.deepEqual(ids(), [3])
  })
}
