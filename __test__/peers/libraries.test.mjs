// Values, loggers and validators from the libraries that users have.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { finished } from 'node:stream/promises'
import { test } from 'node:test'
import { defineTable } from 'snowfeed'
import { captureLogs, range, start } from '../support/setup.mjs'
import { Orders, startDeclared } from '../tables/support.mjs'
import { isInstalled, loadPeer } from './installed.mjs'

const load = (name) => loadPeer('libraries', name)
const withLibraries = (name, check) => test(name, (t) => (isInstalled(t, 'libraries') ? check(t) : undefined))

withLibraries('a Long of long.js or BSON is sent as its digits', async (t) => {
  const logs = captureLogs(t)
  const { channel, lines } = await start(t)
  for (const Long of [load('long'), load('bson').Long]) {
    await channel.appendRowWithWait({ ids: [Long.MAX_UNSIGNED_VALUE, Long.MIN_VALUE, Long.fromInt(-2), Long.ZERO] })
    assert.equal(lines().at(-1), '{"ids":[18446744073709551615,-9223372036854775808,-2,0]}')
  }
  assert.deepEqual(logs, [])
})

withLibraries('a NUMBER column takes decimals and Longs with every digit', async (t) => {
  const { channel, lines } = await startDeclared(t, defineTable('T', { N: 'NUMBER(38,10)' }))
  const [Decimal, Big, { Decimal128, Long }] = ['decimal.js', 'big.js', 'bson'].map(load)
  const digits = '123456789012345678901234.0123456789'
  const values = [new Decimal(digits), new Big(digits), Decimal128.fromString(digits), Long.MAX_VALUE]
  await channel.appendRowsWithWait(values.map((N) => ({ N })))
  assert.deepEqual(lines(), [...range(3).map(() => `{"N":"${digits}"}`), '{"N":9223372036854775807}'])
  for (const N of [new Decimal(NaN), new Big('1e28'), Decimal128.fromString('Infinity')]) {
    assert.throws(() => channel.appendRow({ N }), { column: 'N' })
  }
})

withLibraries('date and time columns take Temporal values', async (t) => {
  const table = defineTable('T', { NTZ: 'TIMESTAMP_NTZ', TZ: 'TIMESTAMP_TZ', DAY: 'DATE', AT: 'TIME' })
  const { channel, emulator } = await startDeclared(t, table)
  const { Temporal } = load('@js-temporal/polyfill')
  const zoned = Temporal.ZonedDateTime.from('2026-02-01T00:30:00.123456789+01:00[Europe/Paris]')
  await channel.appendRowsWithWait([
    { NTZ: zoned, TZ: zoned, DAY: zoned, AT: zoned.toPlainTime() },
    { NTZ: zoned.toPlainDateTime(), TZ: zoned.toInstant(), DAY: zoned.toPlainDate().withCalendar('hebrew') },
  ])
  const [utc, local] = ['2026-01-31T23:30:00.123456789Z', '2026-02-01T00:30:00.123456789']
  assert.deepEqual(emulator.rows('T'), [
    { NTZ: utc, TZ: `${local}+01:00`, DAY: '2026-02-01', AT: '00:30:00.123456789' },
    { NTZ: local, TZ: utc, DAY: '2026-02-01' },
  ])
  assert.throws(() => channel.appendRow({ NTZ: Temporal.Duration.from({ days: 1 }) }), { column: 'NTZ' })
})

withLibraries('pino writes its lines to a stream', async (t) => {
  const { channel, ids, emulator } = await start(t)
  const stream = channel.createWriteStream()
  const logger = load('pino')(stream)
  for (const id of range(5000)) logger.info({ id }, 'größe\n😀')
  // pino repeats a key that a child logger also has.
  logger.child({ id: 0 }).info({ id: 5000 })
  await finished(stream.end())
  assert.deepEqual([ids(), emulator.rows('EVENTS')[0].msg], [range(5001), 'größe\n😀'])
  assert.equal(emulator.rows('EVENTS', { raw: true }).at(-1).match(/"id"/g).length, 1)
})

withLibraries('one record with a cycle costs winston only that record', async (t) => {
  const { channel, ids } = await start(t)
  const winston = load('winston')
  const skipped = []
  const stream = channel.createWriteStream({ onBadRow: (_, row) => skipped.push(row.id) })
  const transport = new winston.transports.Stream({ stream })
  const logger = winston.createLogger({ transports: [transport] })
  for (const id of range(1000)) {
    const request = {}
    logger.info('event', { id, request: Object.assign(request, id === 10 && { request }) })
  }
  await Promise.all([once(transport, 'finish'), logger.end()])
  await finished(stream.end())
  assert.deepEqual([ids(), skipped], [range(1000).filter((id) => id !== 10), [10]])
})

withLibraries('Hono validates a request with a definition', async (t) => {
  const { channel, emulator } = await startDeclared(t)
  const [{ Hono }, { sValidator }] = ['hono', '@hono/standard-validator'].map(load)
  const app = new Hono().post('/', sValidator('json', Orders), async (context) => {
    await channel.appendRowWithWait(context.req.valid('json'))
    return context.body(null, 204)
  })
  const headers = { 'content-type': 'application/json' }
  const post = (row) => app.request('/', { method: 'POST', headers, body: JSON.stringify(row) })
  const [good, bad] = [await post({ ORDER_ID: 'a1' }), await post({ ORDER_ID: 'a2', AMOUNT: 'ten' })]
  assert.deepEqual([good.status, bad.status, (await bad.json()).error[0].path], [204, 400, ['AMOUNT']])
  assert.deepEqual(emulator.rows('ORDERS'), [{ ORDER_ID: 'a1' }])
})
