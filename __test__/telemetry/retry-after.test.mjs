import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openConnection, SCHEMA } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { captureLogs, range, until } from '../support/setup.mjs'

const asking = (status, seconds) => ({ status, headers: { 'retry-after': String(seconds) } })

for (const kind of ['append', 'hostname']) {
  test(`a long Retry-After on the ${kind} call shows in health and in the log at once`, async (t) => {
    const [mock, logs] = [await startMock(t, { [kind]: () => asking(503, 600) }), captureLogs(t)]
    const connection = openConnection(t, { ...SCHEMA, properties: mock.properties })
    connection.table('EVENTS').appendRow({ id: 0 })
    await until(() => logs.some(({ level, message }) => level === 'warn' && /Retry-After.*503/.test(message)), 5000)
    assert.deepEqual(
      connection.health().problems.map(({ errorCode }) => errorCode),
      ['HttpRetriesExhaustedError'],
    )
  })
}

test('no sign-in is tried during a Retry-After, and callers keep their own time limits', async (t) => {
  const mock = await startMock(t, { hostname: () => asking(429, 60) })
  const connection = openConnection(t, { properties: mock.properties })
  for (const _ of range(3)) await assert.rejects(connection.ready(), { message: /HTTP 429/ })
  assert.equal(mock.requests().length, 1)
})

test('a short Retry-After is waited out by every caller, and is no problem', async (t) => {
  const times = []
  const hostname = () => (times.push(performance.now()) === 1 ? asking(429, 1) : undefined)
  const connection = openConnection(t, { properties: (await startMock(t, { hostname })).properties })
  const first = connection.ready()
  await until(() => connection.getStats().retries > 0)
  assert.equal(connection.health().ok, true)
  await Promise.all([first, connection.ready()])
  assert.ok(times.length === 2 && times[1] - times[0] >= 1000, String(times))
})
