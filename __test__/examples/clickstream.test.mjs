import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { StreamingIngestError } from 'snowfeed'
import { createCollector } from '../../examples/clickstream/server.mjs'
import { runScript } from '../support/child.mjs'
import { emulate, incompressible, MIB, outage, range, temporaryDirectory, until } from '../support/setup.mjs'

const MAIN = new URL('../../examples/clickstream/main.mjs', import.meta.url)
const TABLE = 'CLICKSTREAM_EVENTS'
const SEED = process.env.SEED ?? '1'
const KILLS = Number(process.env.KILLS ?? 10)
const VIEW = { EVENT_TYPE: 'page_view' }

const idsIn = (emulator) => emulator.rows(TABLE).map((row) => row.EVENT_ID)

async function post(url, events) {
  const isRaw = typeof events === 'string' || Buffer.isBuffer(events)
  const response = await fetch(`${url}/events`, { method: 'POST', body: isRaw ? events : JSON.stringify(events) })
  return { status: response.status, retryAfter: response.headers.get('retry-after'), ...(await response.json()) }
}

/** An emulator, and ways to run collectors that share one spool. */
async function setUp(t, settings) {
  const emulator = await emulate(t)
  const running = []
  // Hooks run in order, and the directory cannot be removed while a collector writes to it.
  t.after(() => Promise.all(running.map((collector) => collector.stop('SIGKILL'))))
  const directory = temporaryDirectory(t)
  const env = { SNOWFLAKE_PROFILE: join(directory, 'profile.json'), SPOOL_DIR: join(directory, 'spool') }
  writeFileSync(env.SNOWFLAKE_PROFILE, JSON.stringify(emulator.properties))

  function spawn() {
    const address = { HOST: '127.0.0.1', PORT: '0', SNOWFLAKE_TABLE: TABLE }
    const { child, exited } = runScript(t, MAIN, { env: { ...env, ...address, ...settings } })
    let output = ''
    child.stdout.on('data', (chunk) => {
      output += chunk
    })
    async function printed(pattern) {
      await until(() => pattern.test(output) || child.exitCode !== null)
      return output.match(pattern) ?? assert.fail(`The collector ended: ${JSON.stringify(await exited)}`)
    }
    function stop(signal = 'SIGTERM') {
      child.kill(signal)
      return exited
    }
    running.push({ stop })
    return { printed, stop }
  }

  async function start() {
    const collector = spawn()
    const [, port] = await collector.printed(/Listening on port (\d+)\n/)
    return { ...collector, url: `http://127.0.0.1:${port}` }
  }
  return { emulator, spawn, start }
}

/** A request whose headers the collector has read, and whose body is yet to come. */
async function beginRequest(url) {
  const pending = request(`${url}/events`, { method: 'POST', headers: { expect: '100-continue' } })
  await once(pending, 'continue')
  return pending
}

async function assertStops(collector) {
  const { code, stdout, stderr } = await collector.stop()
  assert.equal(code, 0, stderr)
  return stdout
}

test('an event gets a 202 and reaches the table unchanged', async (t) => {
  const { emulator, start } = await setUp(t)
  const event = {
    EVENT_ID: 'e-1',
    EVENT_TYPE: 'page_view',
    EVENT_TS: '2026-01-31T12:00:00.123+02:00',
    USER_ID: 'u-1',
    SESSION_ID: 's-1',
    PAGE_URL: 'https://example.com/größe?q="a\nb"',
    REFERRER: null,
    PROPERTIES: { cart: [{ price: 1.5 }] },
  }
  assert.deepEqual(await post((await start()).url, event), { status: 202, retryAfter: null, eventIds: ['e-1'] })
  await until(() => emulator.rows(TABLE).length > 0)
  assert.deepEqual(emulator.rows(TABLE), [event])
})

test('the events of an array get an id and a time where they have none', async (t) => {
  const { emulator, start } = await setUp(t)
  const collector = await start()
  const before = Date.now()
  const events = [{ ...VIEW, EVENT_ID: 'mine' }, VIEW, { ...VIEW, EVENT_ID: null }, { ...VIEW, EVENT_ID: '' }]
  const { status, eventIds } = await post(collector.url, events)
  await assertStops(collector)
  assert.deepEqual([status, eventIds[0], new Set(eventIds).size], [202, 'mine', 4])
  for (const id of eventIds.slice(1)) assert.match(id, /^[\da-f-]{36}$/)
  assert.deepEqual(idsIn(emulator).sort(), eventIds.sort())
  for (const row of emulator.rows(TABLE)) assert.ok(Date.parse(row.EVENT_TS) >= before)
})

test('a bad body gets a 400 or a 413 that names the cause, and none of it is kept', async (t) => {
  const { emulator, start } = await setUp(t)
  const collector = await start()
  const deep = range(200).reduce((inner) => ({ inner }), {})
  const cases = [
    ['', 400, /must be JSON/],
    ['{"EVENT_TYPE":', 400, /must be JSON/],
    [Buffer.from('{"EVENT_TYPE":"\xff"}', 'latin1'), 400, /UTF-8/],
    [null, 400, /JSON object/],
    [[VIEW, [VIEW]], 400, /Event 1: .*JSON object/],
    [{}, 400, /needs an EVENT_TYPE/],
    [{ ...VIEW, colour: 'red' }, 400, /in PROPERTIES/],
    [{ ...VIEW, USER_ID: 7 }, 400, /USER_ID must be a string/],
    ...['yesterday', 0, '2026-02-30T00:00:00Z', '2026-13-01T00:00:00Z', '2026-01-01T00:00:00'].map((time) => [
      { ...VIEW, EVENT_TS: time },
      400,
      /EVENT_TS/,
    ]),
    [{ ...VIEW, PROPERTIES: [] }, 400, /PROPERTIES must be an object/],
    [[VIEW, { ...VIEW, PROPERTIES: deep }], 400, /levels deep/],
    [{ ...VIEW, PAGE_URL: 'x'.repeat(4 * MIB) }, 413, /1048576 bytes/],
    [range(1001).map(() => VIEW), 413, /1000 events/],
  ]
  for (const [body, status, message] of cases) {
    const answer = await post(collector.url, body)
    assert.equal(answer.status, status, String(message))
    assert.match(answer.error, message)
  }
  const { eventIds } = await post(collector.url, VIEW)
  await assertStops(collector)
  assert.deepEqual(idsIn(emulator), eventIds)
})

test('it is healthy while Snowflake is down and after a sender hangs up, and refuses other routes', async (t) => {
  const { emulator, start } = await setUp(t)
  emulator.fault({ on: 'all', status: 503, times: Infinity })
  const { url } = await start()
  const abandoned = await beginRequest(url)
  await once(abandoned.destroy(), 'error')
  assert.equal((await post(url, VIEW)).status, 202)
  const statusOf = async (path) => (await fetch(url + path)).status
  assert.deepEqual(await Promise.all(['/health', '/events', '/'].map(statusOf)), [200, 405, 404])
})

test('a full spool gives a 429 with Retry-After, until Snowflake is back', async (t) => {
  const { emulator, start } = await setUp(t, { SPOOL_MAX_BYTES: String(4 * MIB) })
  const collector = await start()
  const endOutage = outage(emulator)
  const accepted = []
  async function send() {
    const events = range(7).map(() => ({ ...VIEW, PROPERTIES: { pad: incompressible(20_000) } }))
    const answer = await post(collector.url, events)
    accepted.push(...(answer.eventIds ?? []))
    return answer
  }
  let answer
  do answer = await send()
  while (answer.status === 202 && accepted.length < 1000)
  assert.deepEqual([answer.status, answer.retryAfter], [429, '1'])
  assert.ok(accepted.length > 0)

  endOutage()
  await until(async () => (await send()).status === 202)
  await assertStops(collector)
  const stored = new Set(idsIn(emulator))
  assert.ok(accepted.every((id) => stored.has(id)))
})

test('a row that the disk cannot take gives a 503, not a 202', async (t) => {
  const logged = t.mock.method(console, 'error', () => {})
  const diskFull = new StreamingIngestError('SpoolError', 'The disk is full.', 500, 'Internal Server Error')
  const server = createCollector({ appendRowToSpool: () => Promise.reject(diskFull) })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const { status, retryAfter } = await post(`http://127.0.0.1:${server.address().port}`, [VIEW, VIEW])
  assert.deepEqual([status, retryAfter], [503, '1'])
  assert.deepEqual(logged.mock.calls[0].arguments, [diskFull.message])
})

test('on SIGTERM it finishes the request under way, sends everything and exits', async (t) => {
  const { emulator, start } = await setUp(t)
  const collector = await start()
  const endOutage = outage(emulator)
  await post(collector.url, { ...VIEW, EVENT_ID: 'before' })
  const pending = await beginRequest(collector.url)

  const stopped = assertStops(collector)
  await collector.printed(/Draining/)
  const [response] = await once(pending.end(JSON.stringify({ ...VIEW, EVENT_ID: 'during' })), 'response')
  assert.deepEqual([response.resume().statusCode, response.headers.connection], [202, 'close'])
  endOutage()
  assert.doesNotMatch(await stopped, /stay in the spool/)
  assert.deepEqual(idsIn(emulator).sort(), ['before', 'during'])
})

test('two collectors share a spool directory, and the survivor sends what a killed one left', async (t) => {
  const { emulator, start } = await setUp(t)
  const endOutage = outage(emulator)
  const [killed, survivor] = [await start(), await start()]
  await post(killed.url, { ...VIEW, EVENT_ID: 'killed' })
  await post(survivor.url, { ...VIEW, EVENT_ID: 'survivor' })
  await killed.stop('SIGKILL')
  endOutage()
  await until(() => new Set(idsIn(emulator)).size === 2)
  assert.deepEqual(new Set(idsIn(emulator)), new Set(['killed', 'survivor']))
})

test('a drain outlasts neither a stalled sender nor an outage, and the next start sends what was left', async (t) => {
  const { emulator, start } = await setUp(t, { DRAIN_TIMEOUT_MS: '200' })
  const collector = await start()
  const endOutage = outage(emulator)
  const { eventIds } = await post(collector.url, VIEW)
  const cutOff = once(await beginRequest(collector.url), 'error')
  assert.match(await assertStops(collector), /stay in the spool/)
  await cutOff
  assert.deepEqual(idsIn(emulator), [])

  endOutage()
  await start()
  await until(() => idsIn(emulator).length > 0)
  assert.deepEqual(idsIn(emulator), eventIds)
})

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

/** Posts from several connections, and adds to `accepted` each id that got a 202, until `stop` is called. */
function applyLoad(url, accepted, nextId) {
  let isStopped = false
  async function keepPosting(size) {
    while (!isStopped) {
      const events = range(size).map(() => ({ ...VIEW, EVENT_ID: nextId() }))
      // The status alone is the promise, even if the kill cuts off the body.
      const response = await fetch(`${url}/events`, { method: 'POST', body: JSON.stringify(events) }).catch(() => {})
      if (!response) return assert.ok(isStopped, 'A request failed before the kill')
      assert.equal(response.status, 202)
      accepted.push(...events.map((event) => event.EVENT_ID))
      await response.arrayBuffer().catch(() => {})
    }
  }
  const senders = Promise.all([1, 1, 1, 1, 2, 5, 10, 20].map(keepPosting))
  return function stop() {
    isStopped = true
    return senders
  }
}

test(`killed ${KILLS} times under load, with Snowflake going up and down, it loses no event that got a 202`, async (t) => {
  t.diagnostic(`SEED=${SEED}. KILLS=100 runs the long version.`)
  const { emulator, spawn, start } = await setUp(t, { DRAIN_TIMEOUT_MS: '100000' })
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
  assert.doesNotMatch(await assertStops(await start()), /stay in the spool/)
  const [stored, lost] = [service.ids(), missing()]
  t.diagnostic(
    `${service.outages()} outages. Events: ${sent} sent, ${accepted.length} accepted, ${stored.length} stored, ` +
      `${lost.length} missing, ${stored.length - new Set(stored).size} duplicated.`,
  )
  assert.deepEqual(lost.slice(0, 10), [])
})
