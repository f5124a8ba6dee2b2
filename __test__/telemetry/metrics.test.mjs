import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { samples } from '../support/metrics.mjs'
import { commit, startNamed } from '../support/named.mjs'
import { emulate, fill, MIB, numbered, outage, rejection, start, temporaryDirectory, until } from '../support/setup.mjs'

const named = (name, text) => samples(text).filter((sample) => sample.name === name)
const retries = () =>
  Object.fromEntries(named('retries_total').flatMap(({ cause, value }) => (value ? [[cause, value]] : [])))

function assertStats(client, expected) {
  const stats = client.getStats()
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, stats[key]])), expected)
}

test('acknowledged rows and their bytes are counted, and nothing stays pending', async (t) => {
  const { client, channel, lines } = await start(t)
  assert.deepEqual(new Set(Object.values(client.getStats())), new Set([0]))
  await channel.appendRowsWithWait(numbered(10))
  const bytes = Buffer.byteLength(`${lines().join('\n')}\n`)
  assertStats(client, { rowsAppended: 10, rowsAcknowledged: 10, rowsFailed: 0, retries: 0 })
  assertStats(client, { bytesAppended: bytes, bytesAcknowledged: bytes, bytesFailed: 0 })
  assertStats(client, { bufferedBytes: 0, oldestPendingRowAgeSeconds: 0 })
})

test('rows that Snowflake refuses are counted as failed', async (t) => {
  const { emulator, client, channel } = await start(t)
  emulator.fault({ status: 400, body: { code: 'INVALID_REQUEST', message: 'No.' }, times: Infinity })
  await rejection(channel.appendRowsWithWait(numbered(3)))
  assertStats(client, { rowsAppended: 3, rowsAcknowledged: 0, rowsFailed: 3, bufferedBytes: 0 })
  assertStats(client, { bytesFailed: client.getStats().bytesAppended })
})

test("a Named channel's rows and reopens are counted", async (t) => {
  const { emulator, client, channel } = await startNamed(t)
  emulator.fault({ invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' })
  await commit(channel, 1)
  assertStats(client, { rowsAppended: 1, rowsAcknowledged: 1, rowsPossiblyDuplicated: 0 })
  assert.equal(retries().reopen, 1)
})

for (const [cause, fault] of Object.entries({
  network: { reset: true },
  server: { status: 503 },
  throttled: { status: 429 },
  auth: { expireTokens: true },
  failover: { status: 410 },
})) {
  test(`a retry is counted under the cause ${cause}`, async (t) => {
    const { emulator, client, channel } = await start(t)
    emulator.fault(fault)
    await channel.appendRowWithWait({ id: 1 })
    assert.deepEqual(retries(), { [cause]: 1 })
    assertStats(client, { retries: 1, rowsAppended: 1, rowsAcknowledged: 1 })
  })
}

test('rows count as possibly duplicated after a lost reply, but not after throttling', async (t) => {
  const { emulator, client, channel } = await start(t)
  emulator.fault({ status: 429 })
  await channel.appendRowsWithWait(numbered(2))
  assertStats(client, { rowsPossiblyDuplicated: 0 })
  emulator.fault({ reset: true, stage: 'after' })
  await channel.appendRowsWithWait(numbered(3))
  assertStats(client, { rowsPossiblyDuplicated: 3 })
})

test('an outage shows as buffered bytes, ageing rows and refusals', async (t) => {
  const { emulator, client, channel } = await start(t, { maxBufferedBytes: 8 * MIB })
  const recover = outage(emulator)
  const startedAt = performance.now()
  const accepted = fill(channel)
  await until(() => client.getStats().oldestPendingRowAgeSeconds > 0.05)
  assert.ok(client.getStats().oldestPendingRowAgeSeconds <= (performance.now() - startedAt) / 1000 + 0.01)
  assert.ok(client.getStats().bufferedBytes >= accepted * 1000)
  assertStats(client, { refusals: 1, rowsAppended: accepted, rowsAcknowledged: 0 })

  recover()
  await channel.waitForFlush()
  assertStats(client, { rowsAcknowledged: accepted, bufferedBytes: 0, oldestPendingRowAgeSeconds: 0 })
})

test('spooled bytes rise in an outage and fall after it', async (t) => {
  const { emulator, client, channel } = await start(t, { spool: { dir: temporaryDirectory(t) } })
  const recover = outage(emulator)
  await channel.appendRowToSpool({ id: 1 })
  assert.ok(client.getStats().spooledBytes > 0)
  recover()
  await until(() => client.getStats().spooledBytes === 0)
  await client.close()
})

test('the latency histogram has one observation a request, in seconds, in cumulative buckets', async (t) => {
  const { emulator, client, channel } = await start(t)
  emulator.fault({ delayMs: 120, times: 2 })
  const startedAt = performance.now()
  await channel.appendRowsWithWait(numbered(5))
  await channel.appendRowsWithWait(numbered(5))

  const { ackLatencySecondsSum: sum, ackLatencySecondsCount: count } = client.getStats()
  assert.equal(count, 2)
  assert.ok(sum > 0.2 && sum <= (performance.now() - startedAt) / 1000 + 0.01, String(sum))
  const buckets = named('ack_latency_seconds_bucket')
  assert.deepEqual([buckets.at(-1).le, buckets.at(-1).value], ['+Inf', 2])
  assert.ok(buckets.every(({ value }, index) => value >= (buckets[index - 1]?.value ?? 0)))
  assert.ok(buckets.every(({ le, value }) => !(Number(le) <= 0.1) || value === 0))
})

test('getStats and metricsText give the same figures', async (t) => {
  const { emulator, client, channel } = await start(t)
  for (const fault of [{ status: 429 }, { reset: true, stage: 'after' }]) emulator.fault(fault)
  await channel.appendRowsWithWait(numbered(7))

  const fromText = {}
  for (const { name, value } of samples().filter(({ le }) => le === undefined)) {
    const key = name.replace(/_total$/, '').replace(/_(.)/g, (_, letter) => letter.toUpperCase())
    fromText[key] = (fromText[key] ?? 0) + value
  }
  assert.deepEqual({ ...client.getStats() }, fromText)
})

test('clients of one name have separate series, which go when they close', async (t) => {
  const [first, second] = [await start(t, { clientName: 'twin' }), await start(t, { clientName: 'twin' })]
  await second.channel.appendRowWithWait({ id: 1 })
  const [idle, busy] = named('rows_appended_total').sort((a, b) => a.value - b.value)
  assert.deepEqual([idle.client, idle.value, busy.client, busy.value], ['twin', 0, 'twin', 1])
  assert.notEqual(idle.client_id, busy.client_id)

  await first.client.close()
  assert.deepEqual(new Set(samples().map(({ client_id }) => client_id)), new Set([busy.client_id]))
  await second.client.close()
  assert.deepEqual(samples(), [])
})

test('any client name comes back whole from its label', async (t) => {
  const names = ['say "hi"', 'C:\\new\\', 'two\nlines', 'a",cause="b"} 1', '# {x}=, Zürich ❄']
  for (const clientName of names) await start(t, { clientName })
  assert.deepEqual(
    named('refusals_total')
      .map(({ client }) => client)
      .sort(),
    names.sort(),
  )
})

async function occupyPort(t) {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  return { port: server.address().port, release: () => once(server.close(), 'close') }
}

async function freePort(t) {
  const { port, release } = await occupyPort(t)
  await release()
  return port
}

/** A process with two clients and one row acknowledged. `finish` lets it run out of work and gives its stderr. */
async function runWith(t, env) {
  const { properties } = await emulate(t)
  const { child, nextMessage, exited } = runProgram(t, 'metrics.mjs', { properties }, { env })
  await nextMessage()
  return async function finish() {
    child.send('finish')
    const { code, stderr } = await exited
    assert.equal(code, 0, stderr)
    return stderr
  }
}

test('one endpoint serves every client, and does not keep the process alive', async (t) => {
  const port = await freePort(t)
  const finish = await runWith(t, { SS_ENABLE_METRICS: 'True', SS_METRICS_PORT: port })
  const reply = await fetch(`http://127.0.0.1:${port}/metrics`)
  assert.match(reply.headers.get('content-type'), /^text\/plain; ?version=0\.0\.4/)
  assert.deepEqual(
    named('rows_acknowledged_total', await reply.text())
      .map(({ value }) => value)
      .sort(),
    [0, 1],
  )
  assert.equal((await fetch(`http://127.0.0.1:${port}/other`)).status, 404)
  assert.equal(await finish(), '')
})

test('the endpoint listens on SS_METRICS_IP', {
  skip: process.platform !== 'linux' && 'needs 127.0.0.2',
}, async (t) => {
  const { port } = await occupyPort(t)
  const finish = await runWith(t, { SS_ENABLE_METRICS: 'true', SS_METRICS_PORT: port, SS_METRICS_IP: '127.0.0.2' })
  assert.equal((await fetch(`http://127.0.0.2:${port}/metrics`)).status, 200)
  assert.equal(await finish(), '')
})

test('there is no endpoint unless SS_ENABLE_METRICS is true', async (t) => {
  for (const env of [{}, { SS_ENABLE_METRICS: 'false' }]) {
    const port = await freePort(t)
    const finish = await runWith(t, { ...env, SS_METRICS_PORT: port })
    assert.equal((await rejection(fetch(`http://127.0.0.1:${port}/metrics`))).cause.code, 'ECONNREFUSED')
    await finish()
  }
})

test('a busy or invalid port gives one warning, and rows still land', async (t) => {
  for (const port of [(await occupyPort(t)).port, 'http', 70_000]) {
    const finish = await runWith(t, { SS_ENABLE_METRICS: 'true', SS_METRICS_PORT: port })
    const stderr = await finish()
    assert.equal(stderr.match(/^.*SS_METRICS_PORT.*$/gm)?.length, 1, stderr)
  }
})
