// Format 1 is one SQLite file. Release 0.1.0 wrote the large fixture, with one record for each row.
import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { seededRandom } from '../../examples/sensors/readings.mjs'
import { damageFile, replayDamaged, SEEDS } from '../support/damage.mjs'
import { outage, range, rejection } from '../support/setup.mjs'
import { BOUNDED, damagedFiles, startSpool, unpackFixture } from '../support/spool.mjs'

const PAGE = 4096
/** This page lists eleven records, and has their number at offset 3. */
const LEAF = 8 * PAGE
/** This page holds the end of one record that is too large for a leaf. */
const OVERFLOW = 7 * PAGE
const USER_VERSION_OFFSET = 60

const padOf = (id) =>
  createHash('shake256', { outputLength: id % 30 === 15 ? 5000 : 250 })
    .update(String(id))
    .digest('base64')
const ROWS = range(60).map((id) => ({ id, pad: padOf(id) }))

async function startOld(t) {
  const spool = await startSpool(t)
  unpackFixture('spool-1-large.json', spool.dir)
  return { ...spool, path: join(spool.dir, 'spool.db') }
}

async function replayAfter(t, damage) {
  const spool = await startOld(t)
  damageFile(spool.path, damage)
  return replayDamaged(t, spool, ROWS)
}

/** Format 1 keeps no total of its rows, so their number may be an estimate. */
function assertCost({ lost, counted }, least, most) {
  assert.ok(lost >= least && lost <= most, `${lost} rows were lost, and not ${least} to ${most}`)
  assert.equal(counted > 0, lost > 0, `${lost} rows were lost, and ${counted} were counted as failed`)
}

const zeroPage = (start) => (bytes) => bytes.fill(0, start, start + PAGE)

describe('a spool of format 1', { ...BOUNDED, concurrency: true }, () => {
  test('outlasts a client that could not send it, goes with newer rows, and is then deleted', async (t) => {
    const { emulator, dir, open, drain, stored, ids } = await startOld(t)
    const end = outage(emulator)
    const { client, channel } = await open()
    await channel.appendRowToSpool({ id: 60 })
    await client.close({ waitForFlush: false })
    end()
    await drain()
    assert.deepEqual(ids(), range(61))
    for (const row of stored()) assert.deepEqual(row, ROWS[row.id] ?? { id: 60 })
    assert.deepEqual(
      readdirSync(dir).filter((name) => name.startsWith('spool.db')),
      [],
    )
  })

  test('loses no row to a torn journal', async (t) => {
    const { dir, drain, ids } = await startOld(t)
    writeFileSync(join(dir, 'spool.db-journal'), Buffer.alloc(700, 'torn'))
    await drain()
    assert.deepEqual([ids(), damagedFiles(dir)], [range(60), []])
  })

  for (const [name, options, damage, mention] of [
    ['of another table', { tableName: 'OTHER' }, () => {}, /EVENTS/],
    ['with a later version number', {}, (bytes) => bytes.writeUInt32BE(99, USER_VERSION_OFFSET), /99/],
  ]) {
    test(`${name} is refused, and left as it is`, async (t) => {
      const { path, open } = await startOld(t)
      damageFile(path, damage)
      const before = readFileSync(path)
      const error = await rejection(open(options))
      assert.equal(error.errorCode, 'SpoolError')
      assert.match(error.message, mention)
      assert.ok(readFileSync(path).equals(before))
    })
  }
})

describe('damage to format 1 is reported, counted and set aside, and the rest is sent', BOUNDED, () => {
  for (const seed of SEEDS) {
    test(`three flipped bytes, seed ${seed}`, async (t) => {
      const random = seededRandom(seed)
      const result = await replayAfter(t, (bytes) => {
        for (const _ of range(3)) bytes[5 * PAGE + Math.floor(random() * (bytes.length - 5 * PAGE))] ^= 0xff
      })
      assertCost(result, 0, 33)
    })
  }

  for (const [name, damage, least, most] of [
    ['a zeroed page of records', zeroPage(LEAF), 11, 12],
    ['a zeroed part of one record', zeroPage(OVERFLOW), 1, 1],
    ['a page that counts one record too few', (bytes) => bytes.writeUInt16BE(10, LEAF + 3), 0, 1],
    ['a file that was cut short', (bytes) => bytes.subarray(0, 10 * PAGE + 100), 1, 20],
    ['garbage after the end', (bytes) => Buffer.concat([bytes, Buffer.alloc(10_000, 'garbage')]), 0, 0],
  ]) {
    test(name, async (t) => assertCost(await replayAfter(t, damage), least, most))
  }

  for (const page of [1, 2, 3, 4]) {
    test(`page ${page} of the store's own bookkeeping, which may cost every row`, async (t) => {
      await replayAfter(t, zeroPage(page * PAGE))
    })
  }

  test('a destroyed header sets the whole file aside', async (t) => {
    assert.equal((await replayAfter(t, (bytes) => bytes.fill('garbage', 0, PAGE))).lost, ROWS.length)
  })
})
