import assert from 'node:assert/strict'
import { test } from 'node:test'
import { assertRefused, connect, ndjson, start, until } from './rest.mjs'

const ROW = ndjson({ A: 1 })
const LONGER_THAN_ANY_TEST_MS = 3_600_000

async function setUp(t, options) {
  const emulator = await start(t, options)
  const client = await connect(emulator)
  emulator.requests.length = 0
  return { emulator, ...client, storedCount: () => emulator.rows('EVENTS').length }
}

test('by default a fault strikes one append and nothing else', async (t) => {
  const { emulator, append, status, storedCount } = await setUp(t)
  emulator.fault({ status: 429, body: { code: 'SLOW_DOWN', message: 'Wait.' }, headers: { 'Retry-After': '2' } })
  assert.equal((await status('CUSTOM')).status, 200)

  const reply = await append(ROW)
  assertRefused(reply, 429, 'SLOW_DOWN')
  assert.equal(reply.headers['retry-after'], '2')
  assert.equal((await append(ROW)).status, 200)
  assert.equal(storedCount(), 1)
})

test('the first match wins, and a when that says no uses up nothing', async (t) => {
  const { emulator, append } = await setUp(t)
  emulator.fault({ status: 413, when: (request) => request.rowCount > 1 })
  emulator.fault({ status: 500, times: 0 })
  emulator.fault({ status: 502, times: 2 })
  emulator.fault({ status: 503 })
  const statuses = []
  for (const body of [ROW, ROW + ROW, ROW + ROW, ROW, ROW]) statuses.push((await append(body)).status)
  assert.deepEqual(statuses, [502, 413, 502, 503, 200])
})

test('a fault takes a list of kinds or all, and lasts until it is removed', async (t) => {
  const { emulator, append, status, pipeInfo } = await setUp(t)
  const statuses = async () => (await Promise.all([append(ROW), status('P'), pipeInfo('P')])).map((r) => r.status)
  const removeListed = emulator.fault({ on: ['status', 'pipe-info'], status: 404, times: Infinity })
  const removeAll = emulator.fault({ on: 'all', status: 410, times: Infinity })
  assert.deepEqual(await statuses(), [410, 404, 404])
  removeListed()
  removeListed()
  assert.deepEqual(await statuses(), [410, 410, 410])
  removeAll()
  assert.deepEqual(await statuses(), [200, 200, 200])
})

test('a body alone replaces the answer, and headers alone add to it', async (t) => {
  const { emulator, append, storedCount } = await setUp(t)
  emulator.fault({ body: '<html>', headers: { 'Content-Type': 'text/html' } })
  emulator.fault({ headers: { 'x-snowflake-session': 'hint' } })
  const page = await append(ROW)
  assert.deepEqual(
    [page.status, page.text, page.headers['content-type'], storedCount()],
    [200, '<html>', 'text/html', 0],
  )
  assert.equal((await append(ROW)).headers['x-snowflake-session'], 'hint')
  assert.equal(storedCount(), 1)
})

for (const [stage, stored] of Object.entries({ before: 0, after: 1 })) {
  test(`a status ${stage} storing`, async (t) => {
    const { emulator, append, storedCount } = await setUp(t)
    emulator.fault({ status: 500, stage })
    assert.deepEqual([(await append(ROW)).status, emulator.requests[0].status, storedCount()], [500, 500, stored])
  })

  for (const tls of [false, true]) {
    test(`a reset ${stage} storing, ${tls ? 'with' : 'without'} TLS`, async (t) => {
      const { emulator, append, storedCount } = await setUp(t, { tls })
      emulator.fault({ reset: true, stage })
      await assert.rejects(append(ROW), { code: 'ECONNRESET', syscall: 'read' })
      assert.deepEqual([emulator.requests[0].status, storedCount()], [null, stored])
    })
  }

  for (const [name, fault] of Object.entries({ hang: { hang: true }, delay: { delayMs: LONGER_THAN_ANY_TEST_MS } })) {
    test(`a ${name} ${stage} storing holds up only its own request, until close`, async (t) => {
      const { emulator, append, status, storedCount } = await setUp(t)
      emulator.fault({ ...fault, stage })
      const cutOff = assert.rejects(append(ROW), { code: 'ECONNRESET' })
      await until(() => emulator.requests.length === 1)
      assert.equal((await status('CUSTOM')).status, 200)
      await emulator.close()
      await cutOff
      assert.deepEqual([emulator.requests[0].status, storedCount()], [null, stored])
    })
  }
}

test('a delay adds to latencyMs, and the request is then served', async (t) => {
  const { emulator, append, storedCount } = await setUp(t, { latencyMs: 40 })
  emulator.fault({ delayMs: 60 })
  const startedAtMs = performance.now()
  await append(ROW)
  // Each of the two timers may fire a millisecond early.
  assert.ok(performance.now() - startedAtMs >= 98)
  assert.equal(storedCount(), 1)
})

test('expireTokens ends the tokens issued so far and no later one', async (t) => {
  const { emulator, append, status } = await setUp(t)
  emulator.fault({ expireTokens: true })
  assertRefused(await append(ROW), 401, '390303', /expired/)
  assertRefused(await status('CUSTOM'), 401, '390303', /expired/)
  const renewed = await connect(emulator)
  assert.equal((await renewed.append(ROW)).status, 200)
})

test('a malformed fault throws when it is added', async (t) => {
  const emulator = await start(t)
  const mistakes = [
    [{ on: 'appends' }, /on must/],
    [{ times: -1 }, /times must/],
    [{ status: 99 }, /status must/],
    [{ status: 500, reset: true }, /only one of/],
    [{ stage: 'during' }, /stage must/],
    [{ delayMs: Infinity }, /delayMs must/],
    [{ headers: { 'a b': 'c' } }, /Header name/],
  ]
  for (const [fault, message] of mistakes) assert.throws(() => emulator.fault(fault), message)
})
