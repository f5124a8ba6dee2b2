import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openClickHouse } from '../support/clickhouse.mjs'
import { temporaryDirectory } from '../support/setup.mjs'
import { reasonToSkip, startClickHouse } from './clickhouse-server.mjs'

const AT = new Date('2026-01-31T23:30:00.120Z')
const [DAY, ISO] = ['2026-01-31', AT.toISOString()]

test('a Date lands in a ClickHouse date column', { skip: reasonToSkip(), timeout: 120_000 }, async (t) => {
  const { url, query } = await startClickHouse(t)
  async function open(t, table, columns, options) {
    await query(`CREATE TABLE db.${table} (id UInt32, ${columns}) ENGINE = MergeTree ORDER BY id
      SETTINGS non_replicated_deduplication_window = 1000`)
    const channel = await openClickHouse(t, { url, table, lingerMs: 0, ...options })
    return { channel, select: (list) => query(`SELECT ${list} FROM db.${table} ORDER BY id`) }
  }

  const SHAPES = [
    ['Date', AT, DAY],
    ['Nullable(Date32)', '2026-01-31 10:00:00', DAY],
    ['Array(Array(Nullable(Date)))', [[AT, null], [DAY]], [[DAY, null], [DAY]]],
    ['Map(String, Date)', { values: AT, 'a.b': AT }, { values: DAY, 'a.b': DAY }],
    ['Tuple(`the day` Date, note String)', { 'the day': AT, note: AT }, { 'the day': DAY, note: ISO }],
    ["Tuple(e Enum8('a,) b' = 1), day Date)", { e: 'a,) b', day: AT }, { e: 'a,) b', day: DAY }],
    ['JSON(a.day Date)', { a: { day: AT } }, { a: { day: DAY } }],
    ['Tuple(String, Date)', [AT, AT], [ISO, DAY]],
    [
      'Array(Tuple(String, Date))',
      [
        [AT, AT],
        [AT, AT],
      ],
      [
        [ISO, DAY],
        [ISO, DAY],
      ],
    ],
    [
      'Array(Tuple(day Date, days Map(String, Array(Date))))',
      [{ day: AT, days: { a: [AT] } }],
      [{ day: DAY, days: { a: [DAY] } }],
    ],
  ]
  for (const [index, [type, v, stored]] of SHAPES.entries()) {
    await t.test(`of the type ${type}, and the columns beside it keep their times`, async (t) => {
      const { channel, select } = await open(t, `shape${index}`, `v ${type}, text String, at DateTime64(3, 'UTC')`)
      for (const id of [0, 1]) await channel.appendRowWithWait({ id, v, text: AT, at: AT })
      const row = { v: stored, text: ISO, at: '2026-01-31 23:30:00.120' }
      assert.deepEqual(await select('v, text, at'), [row, row])
    })
  }

  await t.test('from a spool, beside a bad row that fails alone', async (t) => {
    const { channel, select } = await open(t, 'mixed', 'day Date', { spool: { dir: temporaryDirectory(t) } })
    const appends = [AT, '2026-01-31 or so', AT].map((day, id) => channel.appendRowWithWait({ id, day }))
    const outcomes = await Promise.allSettled(appends)
    assert.deepEqual(
      outcomes.map(({ status }) => status),
      ['fulfilled', 'rejected', 'fulfilled'],
    )
    assert.deepEqual(await select('id, day'), [
      { id: 0, day: DAY },
      { id: 2, day: DAY },
    ])
  })

  await t.test('unless the column would move it to another day, or it is no timestamp', async (t) => {
    const { channel, select } = await open(t, 'ranges', 'short Nullable(Date), long Nullable(Date32)')
    await channel.appendRowWithWait({ id: 0, long: new Date('1965-05-01') })
    for (const row of [
      { short: new Date('1965-05-01') },
      { short: new Date('2200-01-01') },
      { long: new Date('1871-06-02') },
      { short: `${DAY}T10:00 or so` },
    ]) {
      await assert.rejects(channel.appendRowWithWait({ id: 1, ...row }), { errorCode: 'ClickHouseError' })
    }
    assert.deepEqual(await select('long'), [{ long: '1965-05-01' }])
  })

  await t.test('and keeps its time once the column has become a timestamp', async (t) => {
    const { channel, select } = await open(t, 'altered', 'v Date')
    await channel.appendRowWithWait({ id: 0, v: AT })
    await query("ALTER TABLE db.altered MODIFY COLUMN v DateTime('UTC')")
    await channel.appendRowWithWait({ id: 1, v: AT })
    assert.deepEqual(await select('v'), [{ v: `${DAY} 00:00:00` }, { v: `${DAY} 23:30:00` }])
  })
})
