// Set SEED to explore other schedules.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { seededRandom, sensorRows } from '../../examples/sensors/readings.mjs'
import { listen, start, TARGET } from '../support/setup.mjs'

const FAULTS = [
  { reset: true },
  { reset: true, stage: 'after' },
  { status: 429 },
  { status: 500, stage: 'after' },
  { status: 503, body: '<html>Unavailable</html>' },
  { status: 404, body: 'Not Found' },
  { status: 410 },
  { status: 413, body: { code: 'REQUEST_BODY_TOO_LARGE' } },
  { delayMs: 30 },
]

/** Strikes about four appends in ten. Returns the set of faults that have struck. */
function injectFaults(emulator, random) {
  const struck = new Set()
  const drawn = new WeakMap()
  function draw(request) {
    const fault = random() < 0.4 ? FAULTS[Math.floor(random() * FAULTS.length)] : undefined
    // A lone row cannot be split, and a long streak would only make the test wait out the backoff.
    const spared = (fault?.status === 413 && request.rowCount < 2) || Number(request.query.retryCount) >= 3
    return spared ? undefined : fault
  }
  for (const fault of FAULTS) {
    const when = (request) => {
      if (!drawn.has(request)) drawn.set(request, draw(request))
      if (drawn.get(request) !== fault) return false
      struck.add(fault)
      return true
    }
    emulator.fault({ ...fault, when, times: Infinity })
  }
  return struck
}

describe('under faults, no acknowledged row is missing and every duplicate was flagged', { concurrency: true }, () => {
  for (const seed of process.env.SEED ? [Number(process.env.SEED)] : [1, 2, 3, 4]) {
    test(`seed ${seed}`, async (t) => {
      const { emulator, channel, appends } = await start(t, { lingerMs: 1 })
      const heard = listen(channel)
      const struck = injectFaults(emulator, seededRandom(seed))
      const random = seededRandom(-seed)
      const rows = sensorRows(seed)
      const take = (count) => Array.from({ length: count }, () => rows.next().value)
      const sent = []

      for (let round = 0; round < 2 || struck.size < FAULTS.length; round++) {
        assert.ok(round < 30, 'Some kind of fault never struck')
        // Once a round: a fresh token that is refused as well is a final failure.
        emulator.fault({ expireTokens: true })
        const promises = []
        for (let burst = 0; burst < 20; burst++) {
          const ids = (group) => group.map((row) => row.EVENT_ID)
          const group = take(1 + Math.floor(random() * 100))
          sent.push(...ids(group))
          if (random() < 0.5) promises.push(channel.appendRowsWithWait(group, ids(group)))
          else for (const row of group) promises.push(channel.appendRowWithWait(row, ids([row])))
          channel.initiateFlush()
          if (random() < 0.1) await promises.at(-1)
          else await new Promise((resolve) => setTimeout(resolve, 2))
        }
        await Promise.all(promises)
      }
      await channel.waitForFlush()

      const copies = new Map()
      for (const { EVENT_ID } of emulator.rows(TARGET.tableName)) copies.set(EVENT_ID, (copies.get(EVENT_ID) ?? 0) + 1)
      const idsOf = (details) => details.flatMap((detail) => detail.appendTokens.flat())
      const flagged = new Set(idsOf(heard.successes.filter((detail) => detail.retryCount > 0)))
      const duplicates = sent.filter((id) => copies.get(id) > 1)

      assert.deepEqual(heard.errors, [])
      assert.deepEqual(idsOf(heard.successes).sort(), sent.sort())
      assert.deepEqual([...copies.keys()].sort(), sent)
      assert.deepEqual(
        duplicates.filter((id) => !flagged.has(id)),
        [],
      )
      assert.ok(duplicates.length > 0 && flagged.size < sent.length)
      assert.ok(appends().some((request) => request.status === 401))
    })
  }
})
