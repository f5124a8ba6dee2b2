// Set SEED to explore other schedules.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { seededRandom } from '../../examples/sensors/readings.mjs'
import { offsetOf, SIDE_BY_SIDE, startNamed } from '../support/named.mjs'
import { range, until } from '../support/setup.mjs'

const FAULTS = [
  { reset: true },
  { reset: true, stage: 'after' },
  { status: 429 },
  { status: 500, stage: 'after' },
  { status: 413, body: { code: 'REQUEST_BODY_TOO_LARGE' } },
  { commitDelayMs: 600 },
  { invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' },
  { invalidate: 'STALE_PIPE_CACHE', stage: 'after' },
  { failoverMs: 200 },
  { failoverMs: 200, stage: 'after' },
  { expireTokens: true },
]
const BYSTANDERS = [
  { on: 'status', status: 503 },
  { on: 'status', delayMs: 300, stage: 'after' },
  { on: 'open', reset: true, stage: 'after' },
]

describe('under faults, every row lands once and in order', SIDE_BY_SIDE, () => {
  for (const seed of process.env.SEED ? [Number(process.env.SEED)] : [1, 2, 3, 4]) {
    test(`seed ${seed}`, async (t) => {
      const { emulator, channel, ids, requests } = await startNamed(t, { emulator: { commitDelayMs: 150 } })
      const random = seededRandom(seed)
      const below = (limit) => Math.floor(random() * limit)
      const faults = [...FAULTS]
      const early = []
      const commits = []
      let next = 0

      function burst() {
        const group = range(1 + below(10)).map(() => ({ id: next++ }))
        channel.appendRows(group, offsetOf(group[0].id), offsetOf(next - 1))
        const id = next++
        commits.push(channel.appendRowWithWait({ id }, offsetOf(id)).then(() => ids().length > id || early.push(id)))
      }

      while (faults.length > 0) {
        const [fault] = faults.splice(below(faults.length), 1)
        let struck = false
        // One appendRows cannot be split, so a 413 spares any request that might hold just one.
        const when = ({ rowCount }) => (struck = fault.status !== 413 || rowCount > 10)
        emulator.fault({ ...fault, when })
        if (random() < 0.4) emulator.fault(BYSTANDERS[below(BYSTANDERS.length)])
        for (const _ of range(6)) burst()
        await until(() => struck)
        burst()
        // A commit now and then keeps the reopens within their bound.
        await (faults.length % 3 === 0 ? Promise.all(commits) : channel.waitForFlush())
      }
      assert.deepEqual({ early, ids: ids() }, { early: [], ids: range(next) })
      assert.ok(requests('open').length > 1)
    })
  }
})
