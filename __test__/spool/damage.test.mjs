import assert from 'node:assert/strict'
import { cpSync, mkdirSync, renameSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { seededRandom } from '../../examples/sensors/readings.mjs'
import { damageFile, replayDamaged, SEEDS } from '../support/damage.mjs'
import { captureLogs, outage, range, rejection } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, bulkyGroups, damagedFiles, FLUSH_MS, segmentsIn, startSpool } from '../support/spool.mjs'

const HEADER_BYTES = 32
const MARKER = Buffer.from([0xff, 0x53, 0x46, 0x32])
const RECORD_ROWS = 5
/** Each group has a sync and so a record of its own, and together they fit in the smallest segment. */
const GROUPS = bulkyGroups(30, RECORD_ROWS, 250)
const ROWS = GROUPS.flat()

/** `damage` gets the bytes of the one segment, and where each of its records starts. */
function damageSegment(dir, damage) {
  const names = segmentsIn(dir)
  assert.equal(names.length, 1)
  damageFile(join(dir, names[0]), (bytes) => {
    const starts = []
    for (let at = bytes.indexOf(MARKER, HEADER_BYTES); at >= 0; at = bytes.indexOf(MARKER, at + 1)) starts.push(at)
    assert.ok(starts.length >= GROUPS.length, `The segment has ${starts.length} records`)
    return damage(bytes, starts)
  })
}

async function replayAfter(t, damage) {
  const spool = await startSpool(t)
  await spool.leave(...GROUPS)
  damageSegment(spool.dir, damage)
  return { ...(await replayDamaged(t, spool, ROWS)), dir: spool.dir }
}

function assertCost({ lost, counted }, least, most) {
  assert.ok(lost >= least && lost <= most, `${lost} rows were lost, and not ${least} to ${most}`)
  assert.equal(counted, lost, `${lost} rows were lost, and ${counted} were counted as failed`)
}

function flip(bytes, at) {
  bytes[at] ^= 0xff
}

describe('damage to a segment is reported, counted and set aside, and the rest is sent', BOUNDED, () => {
  for (const [name, damage] of Object.entries({
    'a flipped byte among the rows': (bytes, starts) => flip(bytes, starts.at(-10) - 100),
    'a flipped byte in the last record': (bytes, starts) => flip(bytes, starts.at(-1) + 500),
    'a destroyed marker': (bytes, starts) => flip(bytes, starts.at(-10)),
    'a length that points far beyond the end': (bytes, starts) =>
      bytes.fill(0xfe, starts.at(-10) + 4, starts.at(-10) + 20),
    'a false marker inside a record': (bytes, starts) => MARKER.copy(bytes, starts.at(-10) + 500),
  })) {
    test(`${name} costs only that record`, async (t) => assertCost(await replayAfter(t, damage), 1, RECORD_ROWS))
  }

  for (const seed of SEEDS) {
    test(`three flipped bytes, seed ${seed}`, async (t) => {
      const random = seededRandom(seed)
      const result = await replayAfter(t, (bytes, starts) => {
        for (const _ of range(3)) flip(bytes, starts[2] + Math.floor(random() * (starts.at(-1) - starts[2])))
      })
      assertCost(result, 1, 3 * RECORD_ROWS)
    })
  }

  test('a zeroed page costs the records that it touches', async (t) => {
    assertCost(await replayAfter(t, (bytes) => bytes.fill(0, 4 * 4096, 5 * 4096)), 2 * RECORD_ROWS, 5 * RECORD_ROWS)
  })

  for (const [place, offset] of Object.entries({ 'between two records': 0, 'inside a record': 500 })) {
    test(`a file that was cut short ${place} does not pass for a torn write`, async (t) => {
      assertCost(await replayAfter(t, (bytes, starts) => bytes.subarray(0, starts.at(-4) + offset)), 4, 4 * RECORD_ROWS)
    })
  }

  test('a destroyed header costs no record that is intact', async (t) => {
    assert.equal((await replayAfter(t, (bytes) => bytes.fill('garbage', 0, HEADER_BYTES))).lost, 0)
  })

  test('a file that is all garbage is set aside', async (t) => {
    assert.equal((await replayAfter(t, (bytes) => bytes.fill('garbage'))).lost, ROWS.length)
  })
})

describe('what follows the last sync is no damage, and costs no row', BOUNDED, () => {
  for (const [name, tailOf] of Object.entries({
    'half a record': (bytes, starts) => bytes.subarray(starts.at(-2), starts.at(-2) + 500),
    zeros: () => Buffer.alloc(10_000),
    garbage: () => Buffer.alloc(10_000, 'garbage'),
  })) {
    test(name, async (t) => {
      const result = await replayAfter(t, (bytes, starts) => Buffer.concat([bytes, tailOf(bytes, starts)]))
      assertCost(result, 0, 0)
      assert.deepEqual([result.error, damagedFiles(result.dir)], [undefined, []])
    })
  }
})

test('a connection reports and counts the damage in what it adopts', BOUNDED, async (t) => {
  const { emulator, dir, open, ids } = await startSharedSpool(t)
  const end = outage(emulator)
  const writer = open()
  for (const rows of GROUPS) await writer.table('CLICKS').appendRowsToSpool(rows)
  await writer.close({ waitForFlush: false })
  damageSegment(dir, (bytes, starts) => flip(bytes, starts.at(-10) - 100))
  const heir = open()
  end()
  assert.equal((await rejection(heir.waitForFlush(FLUSH_MS))).errorCode, 'SpoolError')
  assertCost({ lost: ROWS.length - new Set(ids('CLICKS')).size, counted: heir.getStats().rowsFailed }, 1, RECORD_ROWS)
  await heir.close()
  assert.deepEqual([segmentsIn(dir), damagedFiles(dir).length], [[], 1])
})

test('a segment that is cut within its header is reported and kept', BOUNDED, async (t) => {
  const { leave, drain, dir } = await startSpool(t)
  await leave([{ id: 0 }])
  truncateSync(join(dir, segmentsIn(dir)[0]), 20)
  await assert.rejects(drain(), { errorCode: 'SpoolError', message: /damaged/ })
  assert.equal(damagedFiles(dir).length, 1)
})

for (const [owner, start] of Object.entries({ client: startSpool, connection: startSharedSpool })) {
  test(`a ${owner} warns of a loss that a crashed process may not have reported`, BOUNDED, async (t) => {
    const { dir: earlier } = await replayAfter(t, (bytes, starts) => flip(bytes, starts.at(-10)))
    const [name] = damagedFiles(earlier)
    const { dir, open } = await start(t)
    cpSync(earlier, dir, { recursive: true })
    const logs = captureLogs(t)
    async function warningsOfAStart() {
      const opened = await open()
      await (opened.client ?? opened).close()
      return logs.splice(0).filter(({ level }) => level === 'warn')
    }

    const [warning, ...others] = await warningsOfAStart()
    assert.match(warning.message, /damaged earlier, and rows may be lost/)
    assert.ok(warning.message.includes(join(dir, name)), warning.message)
    assert.deepEqual(others, [])
    mkdirSync(join(dir, 'damaged-files'))
    renameSync(join(dir, name), join(dir, 'damaged-files', name))
    assert.deepEqual(await warningsOfAStart(), [])
  })
}
