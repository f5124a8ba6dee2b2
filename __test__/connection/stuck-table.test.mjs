// One table's trouble does not stop the others, and leaves them a part of the budget, the spool and the sockets.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { BOUNDED, MISSING_TABLE, startMockedConnection, tableNames, tableOf } from '../support/connections.mjs'
import { fill, MIB, padded, range, rejection, until, watch } from '../support/setup.mjs'
import { breathe } from '../support/size.mjs'
import { bulky, bytesIn } from '../support/spool.mjs'

const HEALTHY = tableNames(5)
const LIMIT = 4 * MIB
const [ROUNDS, ROWS_PER_ROUND] = [40, 10]

/** Each gives the reply to an append. `ended` resolves when the trouble is over. */
const TROUBLES = {
  missing: () => MISSING_TABLE,
  throttled: () => ({ status: 429 }),
  hanging: (ended) => ended,
}

/** Every table whose name starts with STUCK has this trouble until `end` is called. */
async function startWithTrouble(t, trouble, options) {
  const context = await startMockedConnection(t, options)
  let release
  const ended = new Promise((resolve) => {
    release = resolve
  })
  context.service.answer = (table) => (table.startsWith('STUCK') ? TROUBLES[trouble](ended) : undefined)
  return {
    ...context,
    stuckRequests: () => context.mock.requests('append').filter((request) => tableOf(request).startsWith('STUCK')),
    end() {
      context.service.answer = undefined
      release()
    },
  }
}

/** Sends twice the reserved quarter of `LIMIT` through the healthy tables, so their room must be given back. */
async function assertOthersFlow({ connection, ids }) {
  for (const round of range(ROUNDS)) {
    const rows = range(ROWS_PER_ROUND).map((index) => bulky(round * ROWS_PER_ROUND + index))
    await Promise.all(HEALTHY.map((name) => connection.table(name).appendRowsWithWait(rows)))
  }
  assert.deepEqual(HEALTHY.map(ids), Array(HEALTHY.length).fill(range(ROUNDS * ROWS_PER_ROUND)))
}

/** Spools rows numbered from 0 until one is refused, and returns how many were accepted. */
async function fillSpool(channel) {
  for (let id = 0; id < 1000; id++) {
    try {
      await channel.appendRowToSpool(bulky(id, 50_000))
    } catch (error) {
      assert.equal(error.errorCode, 'ReceiverSaturated')
      return id
    }
  }
  assert.fail('No append was refused')
}

describe('without a spool, the other tables keep flowing', { timeout: 300_000 }, () => {
  test('while every append to a missing table fails', BOUNDED, async (t) => {
    const context = await startWithTrouble(t, 'missing', { maxBufferedBytes: LIMIT })
    const stuck = context.connection.table('STUCK')
    async function keepFailing() {
      for (const id of range(5)) {
        const error = await rejection(stuck.appendRowWithWait({ id }))
        assert.deepEqual([error.errorCode, error.outcome], ['SfApiNotFoundError', 'not-stored'])
      }
    }
    await Promise.all([keepFailing(), assertOthersFlow(context)])
    context.end()
    await stuck.appendRowWithWait({ id: 5 })
    assert.deepEqual(context.ids('STUCK'), [5])
  })

  for (const trouble of ['throttled', 'hanging']) {
    test(`while a ${trouble} table holds all of the budget that it can get`, BOUNDED, async (t) => {
      const context = await startWithTrouble(t, trouble, { maxBufferedBytes: LIMIT })
      const { connection, stuckRequests, end, ids } = context
      const accepted = fill(connection.table('STUCK'))
      await until(() => stuckRequests().length > 0)
      const { bufferedBytes } = connection.getStats()
      assert.ok(bufferedBytes > 0.6 * LIMIT && bufferedBytes < 0.8 * LIMIT, `${bufferedBytes} bytes`)

      await assertOthersFlow(context)
      end()
      await connection.waitForFlush()
      assert.deepEqual(ids('STUCK'), range(accepted))
    })
  }
})

describe('with a spool, the other tables keep flowing', { timeout: 300_000 }, () => {
  for (const trouble of Object.keys(TROUBLES)) {
    test(`while a ${trouble} table holds all of the spool that it can get`, BOUNDED, async (t) => {
      const context = await startWithTrouble(t, trouble, { maxBufferedBytes: LIMIT, spool: { maxBytes: LIMIT } })
      const { connection, dir, stuckRequests, end, ids } = context
      const accepted = await fillSpool(connection.table('STUCK'))
      await until(() => stuckRequests().length > 0)
      const { spooledBytes } = connection.getStats()
      assert.ok(spooledBytes > 0.5 * LIMIT && spooledBytes < 0.8 * LIMIT, `${spooledBytes} bytes`)

      await assertOthersFlow(context)
      assert.ok(bytesIn(dir) < 1.5 * LIMIT, `${bytesIn(dir)} bytes on disk`)
      end()
      await connection.waitForFlush()
      assert.deepEqual(ids('STUCK'), range(accepted))
    })
  }
})

for (const [name, spool] of [
  ['without a spool', undefined],
  ['with a spool', {}],
]) {
  test(`${name}, a hanging table cannot take all of the sockets`, BOUNDED, async (t) => {
    const options = { spool, maxInFlightRequests: 8 }
    const { connection, stuckRequests, end, ids } = await startWithTrouble(t, 'hanging', options)
    const stuck = connection.table('STUCK')
    for (const id of range(30)) {
      stuck.appendRow({ id })
      stuck.initiateFlush()
      await connection.table('T0').appendRowWithWait({ id })
    }
    const held = stuckRequests().length
    assert.ok(held > 1 && held <= 6, `${held} requests`)
    end()
    await connection.waitForFlush()
    assert.deepEqual([ids('STUCK'), ids('T0')], [range(30), range(30)])
  })

  // That many failures in a row look like an outage of the account, until another table gets through.
  test(`${name}, ten throttled tables do not stop the others`, BOUNDED, async (t) => {
    const context = await startWithTrouble(t, 'throttled', { spool })
    const { connection, stuckRequests, end, ids } = context
    const names = range(10).map((index) => `STUCK${index}`)
    for (const name of names) connection.table(name).appendRow({ id: 0 })
    await until(() => stuckRequests().length >= 5)
    await assertOthersFlow(context)
    end()
    await connection.waitForFlush()
    assert.deepEqual(names.map(ids), Array(10).fill([0]))
  })
}

describe('many tables that keep failing', { ...BOUNDED, concurrency: true }, () => {
  for (const status of [429, 503]) {
    test(`with ${status} do not keep a healthy one from recovering after an outage`, async (t) => {
      const { connection, mock, service, ids } = await startMockedConnection(t)
      const failedRequests = () => mock.requests('append').length
      service.answer = () => ({ status: 503 })
      const append = connection.table('HEALTHY').appendRowWithWait({ id: 0 })
      await until(() => failedRequests() >= 2)
      for (const name of tableNames(12))
        connection
          .table(name)
          .appendRowWithWait({ id: 0 })
          .catch(() => {})
      await until(() => failedRequests() >= 16)
      service.answer = (table) => (table === 'HEALTHY' ? undefined : { status })
      await append

      // From here on the others fail for reasons of their own, so no append to this table waits for a probe.
      const retriesOfHealthy = () => mock.requests('append').filter((it) => tableOf(it) === 'HEALTHY').length
      const [before, othersBefore] = [retriesOfHealthy(), failedRequests()]
      await until(() => failedRequests() >= othersBefore + 6)
      await connection.table('HEALTHY').appendRowWithWait({ id: 1 })
      assert.deepEqual([ids('HEALTHY'), retriesOfHealthy()], [[0, 1], before + 1])
    })
  }
})

test('a large append that was refused does not hold back the small ones that follow', BOUNDED, async (t) => {
  const { connection, ids } = await startWithTrouble(t, 'hanging', { maxBufferedBytes: LIMIT })
  fill(connection.table('STUCK'))
  const healthy = connection.table('HEALTHY')
  assert.throws(() => healthy.appendRow(padded(-1, LIMIT * 0.7)), { errorCode: 'ReceiverSaturated' })
  await healthy.appendAll(range(5000).map((id) => padded(id)))
  await healthy.waitForCapacity()
  assert.deepEqual(ids('HEALTHY'), range(5000))
})

test('a large append that was given up does not hold back a wait for a small one', BOUNDED, async (t) => {
  const { connection, ids } = await startWithTrouble(t, 'hanging', { maxBufferedBytes: LIMIT })
  fill(connection.table('STUCK'))
  const healthy = connection.table('HEALTHY')
  const rows = fill(healthy)
  assert.throws(() => healthy.appendRow(padded(-1, LIMIT * 0.7)), { errorCode: 'ReceiverSaturated' })
  await healthy.appendAll([padded(rows)])
  await healthy.waitForFlush()
  assert.equal(ids('HEALTHY').length, rows + 1)
})

test('a 401 for one table alone causes few sign-ins', BOUNDED, async (t) => {
  const { connection, mock, service } = await startMockedConnection(t)
  service.answer = (table) => (table === 'STUCK' ? { status: 401 } : undefined)
  const refused = watch(connection.table('STUCK').appendRowWithWait({ id: 0 }))
  for (let id = 0; refused.state === 'pending'; id++) {
    connection
      .table('STUCK')
      .appendRowWithWait({ id })
      .catch(() => {})
    await connection.table('HEALTHY').appendRowWithWait({ id })
    await breathe()
  }
  assert.ok(mock.requests('token').length <= 8, `${mock.requests('token').length} sign-ins`)
})
