import assert from 'node:assert/strict'
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { captureLogs, until } from '../support/setup.mjs'
import { BOUNDED, bulkyGroups, damagedFiles, errorsIn, FLUSH_MS, startSpool } from '../support/spool.mjs'

const PAGE = 4096
const GROUPS = bulkyGroups(40, 20)
/** Several of these share a page. */
const SMALL_GROUPS = bulkyGroups(60, 1, 500)
const FRESH_ID = 10_000

/**
 * Leaves rows in a spool, passes its file through `damage` and starts again. Whatever the damage, no altered row is
 * sent, a loss is reported and set aside, and the spool works afterwards. Gives the share of the rows that landed.
 */
async function replayAfter(t, damage, groups = GROUPS) {
  const rows = groups.flat()
  const { dir, leave, open, drain, stored, ids } = await startSpool(t)
  await leave(...groups)
  const path = join(dir, 'spool.db')
  writeFileSync(path, damage(readFileSync(path)))

  const logs = captureLogs(t)
  const { client, channel } = await open()
  const error = await client.waitForFlush(FLUSH_MS).catch((failure) => failure)
  await client.waitForFlush(FLUSH_MS)
  for (const row of stored()) assert.deepEqual(row, rows[row.id])
  const landed = ids().length
  if (landed < rows.length) {
    assert.equal(error?.errorCode, 'SpoolError', `${rows.length - landed} rows were lost without an error`)
    await until(() => errorsIn(logs).length > 0)
    assert.notDeepEqual(damagedFiles(dir), [])
  }
  if (process.platform !== 'win32') {
    for (const name of damagedFiles(dir)) assert.equal(statSync(join(dir, name)).mode & 0o077, 0, name)
  }

  await channel.appendRowWithWait({ id: FRESH_ID })
  await client.close()
  const sent = stored().length
  await drain()
  assert.deepEqual([stored().length, ids().at(-1)], [sent, FRESH_ID])
  return landed / rows.length
}

function seededRandom(seed) {
  let state = seed
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return state / 2 ** 32
  }
}

const pageAt = (bytes, share) => PAGE * Math.floor((share * bytes.length) / PAGE)
const zeroPage = (bytes, start) => bytes.fill(0, start, start + PAGE)

/** An SQLite table leaf starts with 0x0d, and has its number of records at offset 3. */
function leafWithSeveralRecords(bytes) {
  for (let start = pageAt(bytes, 0.5); start < bytes.length; start += PAGE) {
    if (bytes[start] === 0x0d && bytes.readUInt16BE(start + 3) > 1) return start
  }
  assert.fail('No such page')
}

function assertAtLeast(share, least) {
  assert.ok(share >= least, `Only ${Math.round(100 * share)}% of the rows landed`)
}

describe('damage is reported and set aside, and the rest is sent', BOUNDED, () => {
  for (const seed of process.env.SEED ? [Number(process.env.SEED)] : [1, 2, 3]) {
    test(`three flipped bytes, seed ${seed}`, async (t) => {
      const random = seededRandom(seed)
      const share = await replayAfter(t, (bytes) => {
        for (let count = 0; count < 3; count++) bytes[Math.floor((0.2 + 0.7 * random()) * bytes.length)] ^= 0xff
        return bytes
      })
      assertAtLeast(share, 0.75)
    })
  }

  for (const place of [0.25, 0.5, 0.75]) {
    test(`a zeroed page at ${100 * place}% of the file`, async (t) => {
      assertAtLeast(await replayAfter(t, (bytes) => zeroPage(bytes, pageAt(bytes, place))), 0.75)
    })
  }

  for (const [name, damage] of Object.entries({
    'is zeroed': zeroPage,
    'counts one too few': (bytes, start) => bytes.writeUInt16BE(bytes.readUInt16BE(start + 3) - 1, start + 3),
  })) {
    test(`a page that lists batches ${name}`, async (t) => {
      const share = await replayAfter(
        t,
        (bytes) => {
          damage(bytes, leafWithSeveralRecords(bytes))
          return bytes
        },
        SMALL_GROUPS,
      )
      assertAtLeast(share, 0.5)
    })
  }

  test('a file that was cut short', async (t) => {
    assertAtLeast(await replayAfter(t, (bytes) => bytes.subarray(0, pageAt(bytes, 0.8) + 100)), 0.5)
  })

  test('garbage after the end costs no row', async (t) => {
    assert.equal(await replayAfter(t, (bytes) => Buffer.concat([bytes, Buffer.alloc(10_000, 'garbage')])), 1)
  })

  for (const page of [1, 2, 3]) {
    test(`page ${page} of the store's own bookkeeping, which may cost every row`, async (t) => {
      await replayAfter(t, (bytes) => zeroPage(bytes, page * PAGE))
    })
  }

  test('a destroyed header sets the whole file aside', async (t) => {
    assert.equal(await replayAfter(t, (bytes) => bytes.fill('garbage', 0, PAGE)), 0)
  })
})

test('a torn journal is dropped, and costs no row', BOUNDED, async (t) => {
  const { dir, leave, drain, ids } = await startSpool(t)
  await leave(...GROUPS.slice(0, 3))
  writeFileSync(join(dir, 'spool.db-journal'), Buffer.alloc(700, 'torn'))
  await drain()
  assert.deepEqual([ids().length, damagedFiles(dir)], [60, []])
})
