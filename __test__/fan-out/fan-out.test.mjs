// The test runner fails the file on any unhandled rejection.
import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { test } from 'node:test'
import { fanOut } from 'snowfeed'
import { ascending, exception, mockClickHouse } from '../support/clickhouse.mjs'
import {
  captureLogs,
  connect,
  fill,
  listen,
  MIB,
  numbered,
  outage,
  padded,
  range,
  rejection,
  start,
  temporaryDirectory,
  thrown,
  until,
  watch,
} from '../support/setup.mjs'
import { BOUNDED } from '../support/spool.mjs'

const SMALL = { maxBufferedBytes: MIB / 4 }
const noTable = () => exception(60, 404)
const busy = () => exception(241)
const codesOf = ({ legs }) =>
  Object.fromEntries(Object.entries(legs).map(([name, error]) => [name, error === null ? null : error.errorCode]))

async function startBoth(t, { route, snowflake: snowflakeOptions, clickhouse: clickHouseOptions } = {}) {
  const snowflake = await start(t, snowflakeOptions)
  const clickhouse = await mockClickHouse(t)
  const legs = {
    snowflake: snowflake.channel,
    clickhouse: await clickhouse.open({ lingerMs: 5, ...clickHouseOptions }),
  }
  return { snowflake, clickhouse, legs, both: fanOut(legs, { route }), ids: () => [snowflake.ids(), clickhouse.ids()] }
}

test('every kind of append reaches every leg', BOUNDED, async (t) => {
  const { both, ids } = await startBoth(t)
  both.appendRow({ id: 0 })
  both.appendRows([{ id: 1 }, { id: 2 }])
  await both.waitForFlush()
  assert.deepEqual(ids(), [range(3), range(3)])
  await both.appendRowWithWait({ id: 3 })
  await both.appendRowsWithWait([{ id: 4 }])
  await both.appendJsonWithWait(Buffer.from('{"id":5}'))
  await both.appendRowToSpool({ id: 6 })
  assert.deepEqual(ids(), [range(7), range(7)])
})

test('route picks the legs of each row, once each, or none', BOUNDED, async (t) => {
  const routes = [['snowflake'], ['clickhouse'], ['clickhouse', 'snowflake', 'clickhouse'], []]
  const { both, ids } = await startBoth(t, { route: ({ id }) => routes[id % 4] })
  await both.appendRowsWithWait(numbered(4))
  for (const id of [4, 7]) await both.appendRowWithWait({ id })
  await both.appendJsonWithWait('{\n"id": 5}')
  assert.equal(await both.appendAll([{ id: 10 }, { id: 11 }]), 2)
  assert.deepEqual(ids(), [
    [0, 2, 4, 10],
    [1, 2, 5, 10],
  ])
})

test('a second Snowflake table, and another fan-out, can be legs', BOUNDED, async (t) => {
  const { both, snowflake, ids } = await startBoth(t)
  const archive = await connect(t, snowflake.emulator.properties, { tableName: 'ARCHIVE' })
  const all = fanOut({ both, archive: await archive.getElasticChannel() })
  const { successes } = listen(all)
  all.appendRow({ id: 0 })
  all.appendRow({ id: 1 }, 'token')
  await all.close()
  assert.deepEqual(ids(), [range(2), range(2)])
  assert.deepEqual(ascending(snowflake.emulator.rows('ARCHIVE').map(({ id }) => id)), range(2))
  assert.equal(successes.length, 1)
})

test('legs that are not channels, and a route that is no function, are refused', async (t) => {
  const { legs, snowflake } = await startBoth(t)
  const { channel: named } = await snowflake.client.openChannel({ name: 'NAMED' })
  for (const args of [[], [{}], [[legs.snowflake]], [{ a: Promise.resolve() }], [{ named }], [legs, { route: 'a' }]]) {
    assert.equal(thrown(() => fanOut(...args)).errorCode, 'ConfigError')
  }
})

test('a bad row or a bad route throws, and leaves nothing on any leg', BOUNDED, async (t) => {
  const { both, legs, ids } = await startBoth(t, { route: (row) => row.to })
  const [good, bad] = [
    { id: 0, to: ['snowflake'] },
    { at: new Date(Number.NaN), to: ['clickhouse'] },
  ]
  for (const append of [
    () => both.appendRow(bad),
    () => both.appendRow(null),
    () => both.appendRowsWithWait([good, bad]),
    () => both.appendRows([good, { to: ['nowhere'] }]),
    () => both.appendRowWithWait({ to: 'snowflake' }),
    () => both.appendJsonWithWait('{'),
    () => fanOut(legs).appendRows([good, bad]),
    () => fanOut(legs).appendJsonWithWait('[]'),
  ]) {
    assert.equal(thrown(append).errorCode, 'InvalidArgument', String(append))
  }
  await both.close()
  assert.deepEqual(ids(), [[], []])
})

test("a failure gives each leg's outcome, so that only the failed one is retried", BOUNDED, async (t) => {
  const { both, legs, clickhouse, ids } = await startBoth(t)
  clickhouse.answer = noTable
  const error = await rejection(both.appendRowWithWait({ id: 0 }))
  assert.deepEqual([error.errorCode, error.httpStatusCode, error.outcome], ['FanOutError', 404, 'unknown'])
  assert.deepEqual(codesOf(error), { snowflake: null, clickhouse: 'ClickHouseError' })
  clickhouse.answer = undefined
  await legs.clickhouse.appendRowWithWait({ id: 0 })
  await both.close()
  assert.deepEqual(ids(), [[0], [0]])
})

test("an outage that fills one leg's buffer never stops the other", BOUNDED, async (t) => {
  const { both, snowflake, clickhouse } = await startBoth(t, { clickhouse: SMALL })
  clickhouse.answer = busy
  const appends = range(1000).map((id) => watch(both.appendRowWithWait(padded(id))))
  await until(() => appends.at(-1).state === 'rejected' && snowflake.ids().length === 1000)
  assert.deepEqual(codesOf(appends.at(-1).error), { snowflake: null, clickhouse: 'ReceiverSaturated' })
  assert.equal(appends[0].state, 'pending')
  await both.waitForCapacity()
  clickhouse.answer = undefined
  await both.waitForFlush()
  await until(() => appends.every(({ state }) => state !== 'pending'))
  assert.deepEqual(
    clickhouse.ids(),
    range(1000).filter((id) => appends[id].state === 'resolved'),
  )
})

test('a refusal by every leg throws, until one has room', BOUNDED, async (t) => {
  const { both, legs, snowflake, clickhouse } = await startBoth(t, { snowflake: SMALL, clickhouse: SMALL })
  outage(snowflake.emulator)
  clickhouse.answer = busy
  for (const leg of Object.values(legs)) fill(leg)
  assert.equal(thrown(() => both.appendRow(padded(0, 2000))).errorCode, 'ReceiverSaturated')
  assert.equal((await rejection(both.waitForCapacity(1))).errorCode, 'ReceiverSaturated')
  const signal = AbortSignal.abort()
  assert.equal(await rejection(both.waitForCapacity({ signal })), signal.reason)
  await snowflake.client.close({ waitForFlush: false }).catch(() => {})
  assert.deepEqual(codesOf(thrown(() => both.appendRow(padded(0, 2000)))), {
    snowflake: 'ClosedElasticChannelError',
    clickhouse: 'ReceiverSaturated',
  })
  clickhouse.answer = undefined
  await both.waitForCapacity()
})

test(
  "handlers hear of each token once, with the row as it was, and the legs' handlers hear nothing",
  BOUNDED,
  async (t) => {
    const { both, legs, clickhouse } = await startBoth(t)
    const [heard, ...heardByLegs] = [both, ...Object.values(legs)].map(listen)
    const replies = [busy()]
    clickhouse.answer = () => replies.shift()
    both.appendRow({ id: 0 }, 'good')
    both.appendRow({ id: 1 })
    await both.waitForFlush()
    clickhouse.answer = noTable
    const row = { id: 2 }
    both.appendRows([row], 'bad')
    row.id = 3
    await both.waitForFlush()
    assert.deepEqual(
      heard.successes.map(({ appendTokens, retryCount }) => [appendTokens, retryCount]),
      [[['good'], 1]],
    )
    assert.deepEqual(
      heard.errors.map(({ appendTokens, rows, error }) => [appendTokens, rows, error.errorCode]),
      [[['bad'], ['{"id":2}'], 'FanOutError']],
    )
    for (const byLeg of heardByLegs) assert.deepEqual(byLeg, { successes: [], errors: [] })
  },
)

test('a failure that nobody hears of is logged, and rejects the next flush or close once', BOUNDED, async (t) => {
  const logs = captureLogs(t)
  const { both, clickhouse } = await startBoth(t)
  clickhouse.answer = noTable
  both.appendRow({ id: 0 })
  assert.equal((await rejection(both.waitForFlush())).errorCode, 'FanOutError')
  assert.ok(logs.some(({ level, message }) => level === 'error' && message.includes('leg clickhouse')))
  await both.waitForFlush()
  both.appendRows([{ id: 1 }], 'a token with no handler')
  assert.equal((await rejection(both.close())).errorCode, 'FanOutError')
})

test('many rows that fail unheard for one reason do not flood the log', BOUNDED, async (t) => {
  const logs = captureLogs(t)
  const { both, clickhouse } = await startBoth(t)
  clickhouse.answer = noTable
  for (const row of numbered(1000)) both.appendRow(row)
  await rejection(both.waitForFlush())
  const unheard = logs.filter(({ fields }) => fields.errorCode === 'FanOutError')
  assert.ok(unheard.length < 20, `${unheard.length} records`)
  assert.equal(
    unheard.reduce((sum, { fields }) => sum + fields.rows, 0),
    1000,
  )
})

const FEEDS = {
  appendAll: (channel, rows) => channel.appendAll(rows),
  'the stream': (channel, rows) => pipeline(Readable.from(rows), channel.createWriteStream()),
}
for (const [name, feed] of Object.entries(FEEDS)) {
  test(`${name} fails with the outcome of each leg`, BOUNDED, async (t) => {
    const { both, clickhouse } = await startBoth(t)
    clickhouse.answer = noTable
    const error = await rejection(feed(both, numbered(10)))
    assert.deepEqual(codesOf(error), { snowflake: null, clickhouse: 'ClickHouseError' })
  })
}

test("a leg's spool takes rows through its outage, and they are not reported as failed", BOUNDED, async (t) => {
  const spool = { dir: temporaryDirectory(t) }
  const { both, snowflake, clickhouse } = await startBoth(t, { clickhouse: { spool } })
  clickhouse.answer = busy
  await both.appendRowToSpool({ id: 0 })
  const acknowledged = rejection(both.appendRowWithWait({ id: 1 }))
  await snowflake.channel.waitForFlush()
  await both.close({ waitForFlush: false })
  assert.equal((await acknowledged).outcome, 'spooled')
  clickhouse.answer = undefined
  await (await clickhouse.open({ spool })).close()
  assert.deepEqual(
    [snowflake.ids(), [...new Set(clickhouse.ids())]],
    [
      [0, 1],
      [0, 1],
    ],
  )
})

test('close flushes every leg, closes those that can be, and refuses later appends', BOUNDED, async (t) => {
  const { both, legs, ids } = await startBoth(t)
  both.appendRow({ id: 0 })
  await Promise.all([both.close(), both.close()])
  assert.deepEqual(ids(), [[0], [0]])
  assert.deepEqual([both.isClosed, legs.clickhouse.isClosed, legs.snowflake.isClosed], [true, true, false])
  for (const append of [() => both.appendRow({}), () => both.appendRows([{}]), () => both.initiateFlush()]) {
    assert.equal(thrown(append).errorCode, 'ClosedChannelError')
  }
})

test("a flush that times out on one leg has still sent the other's rows", BOUNDED, async (t) => {
  const { both, snowflake, clickhouse } = await startBoth(t, { clickhouse: { lingerMs: 3_600_000 } })
  outage(snowflake.emulator)
  watch(both.appendRowWithWait({ id: 0 }))
  assert.equal((await rejection(both.waitForFlush(20))).errorCode, 'ChannelWaitForFlushTimeout')
  await until(() => clickhouse.ids().length === 1)
})
