import assert from 'node:assert/strict'
import { test } from 'node:test'
import { requirePythonSdk, runIsolated, runPythonSdk } from './support.mjs'

const stream = (job) => runIsolated(new URL('stream-elastic.mjs', import.meta.url), job)
const streamNamed = (job) => runIsolated(new URL('stream-named.mjs', import.meta.url), job)
const ofKind = (requests, kind) => requests.filter((request) => request.kind === kind)
const refusals = (requests) => requests.filter(({ status }) => status >= 400).map(({ path, status }) => [path, status])

function readings(firstId, count) {
  return Array.from({ length: count }, (_, index) => ({
    ID: firstId + index,
    SITE: 'Zürich "north" ❄\n',
    TEMPERATURE: index / 4,
    METADATA: { tags: ['a', null], calibrated: index % 2 === 0 },
  }))
}

test("Snowflake's Python SDK streams rows into a table over TLS with a key pair", async (t) => {
  if (!requirePythonSdk(t)) return
  const batches = [readings(0, 1), readings(1, 2000), readings(2001, 500)]
  const { status, rows, requests } = await stream({ table: 'readings', batches })

  assert.deepEqual(rows, batches.flat())
  assert.deepEqual(status, { statusCode: 'SUCCESS', rowsInserted: 2501 })
  assert.deepEqual(refusals(requests), [])
  assert.ok(ofKind(requests, 'append').some(({ headers }) => headers['content-encoding'] === 'zstd'))
})

test("Snowflake's Python SDK streams rows into a custom pipe with a personal access token", async (t) => {
  if (!requirePythonSdk(t)) return
  const batches = [readings(0, 10)]
  const { rows, requests } = await stream({ pipe: 'CLEANED', batches, usePat: true })

  assert.deepEqual(rows, batches.flat())
  assert.deepEqual(refusals(requests), [])
  const [{ headers }] = ofKind(requests, 'token')
  assert.equal(headers['x-snowflake-authorization-token-type'], 'PROGRAMMATIC_ACCESS_TOKEN')
})

test("Snowflake's Python SDK retries through injected faults, and a lost reply duplicates its rows", async (t) => {
  if (!requirePythonSdk(t)) return
  const batch = readings(0, 10)
  const faults = [{ status: 503 }, { status: 500, stage: 'after' }]
  const { rows, requests } = await stream({ table: 'READINGS', batches: [batch], faults })

  assert.deepEqual(rows, [...batch, ...batch])
  const appends = ofKind(requests, 'append')
  assert.deepEqual(
    appends.map(({ status, query }) => [status, query.retryCount]),
    [
      [503, '0'],
      [500, '1'],
      [200, '2'],
    ],
  )
  assert.equal(new Set(appends.map(({ query }) => query.requestId)).size, 1)
})

test("Snowflake's Python SDK opens, commits, resumes and drops a Named channel", async (t) => {
  if (!requirePythonSdk(t)) return
  const batches = [readings(0, 100), readings(100, 50)]
  const { seen, rows, requests } = await streamNamed({ batches })

  assert.deepEqual(rows, batches.flat())
  assert.deepEqual(seen, { offsetsAtOpen: [null, '99', null], rowsInserted: 150 })
  assert.deepEqual(refusals(requests), [])
  assert.equal(ofKind(requests, 'drop').length, 1)
})

test("Snowflake's Python SDK resends a Named append with the same token, and it lands once", async (t) => {
  if (!requirePythonSdk(t)) return
  const batch = readings(0, 10)
  const { rows, requests } = await streamNamed({ batches: [batch], faults: [{ status: 500, stage: 'after' }] })

  assert.deepEqual(rows, batch)
  assert.deepEqual(
    ofKind(requests, 'append').map(({ status, query }) => [status, query.continuationToken]),
    [
      [500, '0_0'],
      [200, '0_0'],
    ],
  )
})

test('the SDK is not started outside the namespace', async () => {
  await assert.rejects(runPythonSdk(new URL('absent.py', import.meta.url), {}, {}), /only inside runIsolated/)
})
