import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { KEY, track } from '../collector/support.mjs'
import { assertStops, collectProject, idsIn } from '../support/collect.mjs'
import { emulate, range, until } from '../support/setup.mjs'

const SEED = process.env.SEED ?? '1'
const KILLS = Number(process.env.KILLS ?? 10)

/** Gives whole numbers below a limit. */
function seededRandom(seed) {
  let draws = 0
  return (limit) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % limit
}

/** Takes an emulator down and brings it back on the same port. The table is what all its lives stored. */
function flapping(t, first) {
  const lives = [first]
  let isUp = true
  return {
    async setAvailable(up) {
      if (up === isUp) return
      isUp = up
      if (!up) return lives.at(-1).close()
      lives.push(await emulate(t, { port: Number(new URL(first.url).port), latencyMs: 10 }))
    },
    outages: () => lives.length - 1,
    ids: () => lives.flatMap(idsIn),
  }
}

/** Posts from several connections, and adds to `accepted` each id that got a 200, until `stop` is called. */
function applyLoad(url, accepted, nextId) {
  let isStopped = false
  async function keepPosting(size) {
    while (!isStopped) {
      const events = range(size).map(() => track(nextId()))
      // The status alone is the promise, even if the kill cuts off the body.
      const response = await fetch(`${url}/v1/batch`, {
        method: 'POST',
        body: JSON.stringify({ batch: events, writeKey: KEY }),
      }).catch(() => {})
      if (!response) return assert.ok(isStopped, 'A request failed before the kill')
      assert.equal(response.status, 200)
      accepted.push(...events.map((event) => event.messageId))
      await response.arrayBuffer().catch(() => {})
    }
  }
  const senders = Promise.all([1, 1, 1, 1, 2, 5, 10, 20].map(keepPosting))
  return function stop() {
    isStopped = true
    return senders
  }
}

test(`killed ${KILLS} times under load, with Snowflake going up and down, it loses no event that got a 200`, async (t) => {
  t.diagnostic(`SEED=${SEED}. KILLS=100 runs the long version.`)
  const { emulator, spawn, start } = await collectProject(t, ['--drain-timeout', '100'])
  const service = flapping(t, emulator)
  const random = seededRandom(SEED)
  const accepted = []
  let sent = 0
  const missing = () => {
    const stored = new Set(service.ids())
    return accepted.filter((id) => !stored.has(id))
  }

  for (let kill = 1; kill <= KILLS; kill++) {
    const collector = await start()
    const stopLoad = applyLoad(collector.url, accepted, () => `e-${sent++}`)
    // The delays choose the moments. Nothing depends on their length.
    for (let phases = 1 + random(3); phases > 0; phases--) {
      await delay(random(150))
      await service.setAvailable(random(5) < 3)
    }
    // The last kill is sure to leave events that only the spool has.
    if (kill === KILLS) await service.setAvailable(false)
    const before = accepted.length
    await until(() => accepted.length > before + 100)
    await delay(random(50))
    const [, { code, stderr }] = await Promise.all([stopLoad(), collector.stop('SIGKILL')])
    assert.equal(code, 'SIGKILL', stderr)

    // Now and then, one more kill while it starts and recovers.
    if (random(4) === 0) {
      const starting = spawn()
      await delay(random(200))
      const { code, stderr } = await starting.stop('SIGKILL')
      assert.equal(code, 'SIGKILL', stderr)
    }
  }
  assert.ok(missing().length > 0, 'No event depended on the spool')

  await service.setAvailable(true)
  assert.doesNotMatch(await assertStops(await start()), /stay in/)
  const [stored, lost] = [service.ids(), missing()]
  t.diagnostic(
    `${service.outages()} outages. Events: ${sent} sent, ${accepted.length} accepted, ${stored.length} stored, ` +
      `${lost.length} missing, ${stored.length - new Set(stored).size} duplicated.`,
  )
  assert.deepEqual(lost.slice(0, 10), [])
})
