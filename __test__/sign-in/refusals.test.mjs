// A 401 or a 403 is worth a fresh token and a few more tries, but never a flood of sign-ins.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { BOUNDED, REFUSED_SIGN_IN, startConnection, tableNames } from '../support/connections.mjs'
import { range, start, until } from '../support/setup.mjs'
import { startSpool } from '../support/spool.mjs'

const SIDE_BY_SIDE = { ...BOUNDED, concurrency: true }

/** Each makes the call of that kind, and gives a number that is 1 if it took effect. */
const CALLS = {
  'an Elastic append': ['append', ({ channel, ids }) => channel.appendRowWithWait({ id: 0 }).then(() => ids().length)],
  'a status call': [
    'status',
    // An append would cause statuses in the background, and they would use up the refusals.
    async ({ client }) => {
      await client.openChannel({ name: 'EU' })
      return Object.keys(await client.getChannelStatuses(['EU'])).length
    },
  ],
  'an open': ['open', appendToNamed],
  'a Named append': ['append', appendToNamed],
}

async function appendToNamed({ client, ids }) {
  const { channel } = await client.openChannel({ name: 'EU' })
  await channel.appendRowWithWait({ id: 0 }, '0')
  return ids().length
}

for (const status of [401, 403]) {
  describe(`${status} from the ingest host`, SIDE_BY_SIDE, () => {
    for (const [name, [kind, call]] of Object.entries(CALLS)) {
      test(`three times in a row does not fail ${name}, which gets a fresh token`, async (t) => {
        const context = await start(t)
        context.emulator.fault({ on: kind, status, times: 3 })
        assert.equal(await call(context), 1)
        const calls = context.requests(kind).slice(0, 4)
        assert.deepEqual(
          calls.map((request) => request.status),
          [status, status, status, 200],
        )
        assert.notEqual(calls[1].headers.authorization, calls[0].headers.authorization)
      })
    }

    test('that lasts fails an append after some seconds and few requests', async (t) => {
      const { emulator, channel, appends, requests } = await start(t)
      emulator.fault({ status, times: Infinity })
      const startedAtMs = performance.now()
      await assert.rejects(channel.appendRowWithWait({ id: 0 }), { errorCode: 'SfApiAuthError', outcome: 'not-stored' })
      assert.ok(performance.now() - startedAtMs > 2500)
      assert.ok(appends().length <= 20 && requests('token').length <= 15, `${emulator.requests.length} requests`)
    })

    test('that lasts fails an append at a lower retryTimeoutMs, after fewer tries', async (t) => {
      const { emulator, channel, appends } = await start(t, { retryTimeoutMs: 0 })
      emulator.fault({ status, times: Infinity })
      await assert.rejects(channel.appendRowWithWait({ id: 0 }), { errorCode: 'SfApiAuthError', outcome: 'not-stored' })
      assert.ok(appends().length <= 2, `${appends().length} appends`)
    })

    test('that lasts pauses a spool, which goes on afterwards', async (t) => {
      const { emulator, open, ids } = await startSpool(t)
      const { client, channel } = await open()
      const end = emulator.fault({ status, times: Infinity })
      const append = channel.appendRowWithWait({ id: 0 })
      await until(() => client.health().problems.some(({ errorCode }) => errorCode === 'SfApiAuthError'))
      end()
      await append
      assert.deepEqual([ids(), client.getStats().rowsFailed], [[0], 0])
    })
  })
}

describe('a refused key, at 100 calls a second for 3 s, is tried only a few times', SIDE_BY_SIDE, () => {
  const names = tableNames(20)

  /** Gives what the calls rejected with. The delays are the load. */
  async function underLoad(emulator, call) {
    emulator.fault({ on: ['hostname', 'token'], times: Infinity, ...REFUSED_SIGN_IN })
    const calls = []
    for (const tenth of range(30)) {
      calls.push(...range(10).map((index) => call(10 * tenth + index).catch((error) => error.errorCode)))
      await delay(100)
    }
    const results = new Set(await Promise.all(calls))
    const refusals = emulator.requests.filter(({ kind, status }) => kind !== 'append' && status === 401).length
    assert.ok(refusals >= 1 && refusals <= 8, `${refusals} sign-ins`)
    return [...results]
  }

  test('by the appends of a client whose token has expired', async (t) => {
    const { emulator, channel } = await start(t)
    emulator.fault({ expireTokens: true })
    assert.deepEqual(await underLoad(emulator, (id) => channel.appendRowWithWait({ id })), ['SfApiAuthError'])
  })

  for (const [name, call] of Object.entries({
    'the appends to 20 tables': (connection, id) => connection.table(names[id % 20]).appendRowWithWait({ id }),
    ready: (connection) => connection.ready(),
    openChannel: (connection, id) => connection.openChannel('EVENTS', { name: `C${id}` }),
  })) {
    test(`by ${name}`, async (t) => {
      const { emulator, connection } = await startConnection(t)
      assert.deepEqual(await underLoad(emulator, (id) => call(connection, id)), ['SfApiAuthError'])
    })
  }

  test('by a spool of 20 tables, which takes every row', async (t) => {
    const { emulator, connection } = await startConnection(t, { spool: {} })
    const append = (id) => connection.table(names[id % 20]).appendRowToSpool({ id })
    assert.deepEqual(await underLoad(emulator, append), [undefined])
  })
})

describe('health names the sign-in of a spool that starts with', SIDE_BY_SIDE, () => {
  const assertNamed = async (source) => {
    await until(() => !source.health().ok)
    const [{ errorCode, table }, ...others] = source.health().problems
    assert.deepEqual([errorCode, table, others], ['SfApiAuthError', undefined, []])
  }

  for (const [name, wrong] of Object.entries({
    'a wrong user': { user: 'NOBODY' },
    'a wrong token': { authorization_type: 'PAT', personal_access_token: 'mistyped' },
    'a wrong OAuth secret': { authorization_type: 'OAUTH', oauth_client_secret: 'mistyped' },
  })) {
    test(`${name}, on a client that has had no row`, async (t) => {
      const { emulator, open } = await startSpool(t)
      await assertNamed((await open({ properties: { ...emulator.properties, ...wrong } })).client)
    })

    test(`${name}, on a connection`, async (t) => {
      const { connection } = await startConnection(t, { properties: wrong, spool: {} })
      await connection.table('EVENTS').appendRowToSpool({ id: 0 })
      await assertNamed(connection)
    })
  }
})
