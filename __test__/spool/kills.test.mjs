// KILL_ROUNDS sets the number of rounds, and SEED the seed of the first.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { seededRandom } from '../../examples/sensors/readings.mjs'
import { outage, range } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { sized } from '../support/size.mjs'
import { BOUNDED, damagedFiles, FLUSH_MS, segmentsIn } from '../support/spool.mjs'

const ROUNDS = Number(process.env.KILL_ROUNDS ?? sized(2, 5))
const FIRST_SEED = Number(process.env.SEED ?? 1)
const TABLES = ['CLICKS', 'ORDERS', 'LOGS']
/** Living workers look for dead ones every second, so some die with rows that they adopted. */
const LONGEST_LIFE_MS = 2000

for (const seed of range(ROUNDS).map((round) => FIRST_SEED + round)) {
  test(
    `four workers are killed in an outage, one comes back, and every safe row arrives, seed ${seed}`,
    BOUNDED,
    async (t) => {
      const random = seededRandom(seed)
      const lives = range(4).map(() => random() * LONGEST_LIFE_MS)
      const { emulator, dir, startWorker } = await startSharedSpool(t)
      const end = outage(emulator)

      async function liveAndDie(lifeMs, index) {
        const worker = await startWorker()
        await worker.ask('produce', `worker${index}`, TABLES)
        await delay(lifeMs)
        const { code, stdout, stderr } = await worker.kill()
        assert.equal(code, 'SIGKILL', stderr)
        return stdout.split('\n').slice(0, -1)
      }
      const safe = (await Promise.all(lives.map(liveAndDie))).flat()

      let survivor = await startWorker()
      end()
      if (seed % 2 === 0) {
        // Every other round has one more death, about when the backlog is being sent and deleted.
        await delay(random() * 300)
        await survivor.kill()
        survivor = await startWorker()
      }
      await survivor.ask('close', { timeoutMs: FLUSH_MS })

      const landed = new Set()
      for (const table of TABLES) {
        for (const row of emulator.rows(table)) {
          assert.equal(row.table, table)
          landed.add(`${table} ${row.id}`)
        }
      }
      t.diagnostic(`${safe.length} rows were safe, and ${landed.size} landed`)
      assert.ok(safe.length >= lives.length * TABLES.length)
      assert.deepEqual(
        safe.filter((row) => !landed.has(row)),
        [],
      )
      // A write that a kill cut short is no damage.
      assert.deepEqual([segmentsIn(dir), damagedFiles(dir)], [[], []])
    },
  )
}
