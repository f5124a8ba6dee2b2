import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { startEmulator } from 'snowfeed/emulator'
import { assertRefused, connect, ndjson, send, start } from './rest.mjs'
import { sqlApi } from './sql.mjs'

function warningsOf(t) {
  const { mock } = t.mock.method(process, 'emitWarning', () => {})
  return () => mock.calls.map((call) => call.arguments[0])
}

test('a misspelt option or fault field gets a warning', async (t) => {
  const warnings = warningsOf(t)
  const emulator = await start(t, { table: [], latencyMs: 0 })
  emulator.fault({ statusCode: 503, times: 2 })
  assert.equal(warnings().length, 2)
  assert.match(warnings()[0], /unknown option "table"\. .*tables/)
  assert.match(warnings()[1], /unknown fault field "statusCode"\. .*status/)
})

test('a rejectRow that gives neither a message nor a falsy value gets one warning', async (t) => {
  const warnings = warningsOf(t)
  const { append } = await connect(await start(t, { rejectRow: ({ result }) => result }))
  await append(ndjson({}, { result: false }, { result: 'a reason' }))
  assert.deepEqual(warnings(), [])
  await append(ndjson({ result: true }, { result: true }))
  assert.equal(warnings().length, 1)
  assert.match(warnings()[0], /^rejectRow returned/)
})

test('a fault that could not be applied throws when it is added', async (t) => {
  const emulator = await start(t)
  assert.throws(() => emulator.fault(), /A fault is an object/)
  assert.throws(() => emulator.fault({ when: 'append', status: 500 }), /when must/)
  assert.throws(() => emulator.fault({ when: async () => false, status: 500 }), /when must/)
  assert.throws(() => emulator.fault({ body: { id: 1n } }), /body must/)
})

test('options that are no object reject', () => assert.rejects(startEmulator(null), /Pass an object/))

test('a body that expands past 256 MiB gets 413', async (t) => {
  const { append } = await connect(await start(t))
  const member = gzipSync(Buffer.alloc(2 ** 20, 'a'))
  const reply = await append(Buffer.concat(Array(257).fill(member)), { headers: { 'content-encoding': 'gzip' } })
  assertRefused(reply, 413, 'REQUEST_BODY_TOO_LARGE', /uncompressed/)
})

test('a statement that is nested too deeply fails', async (t) => {
  const { status, body } = await sqlApi(await start(t)).post(`DROP TABLE ${'A.'.repeat(20_000)}A`)
  assert.deepEqual([status, body.code], [422, '001003'])
})

test("a driver's login whose fields are not text fails", async (t) => {
  const odd = { toString: 1 }
  const body = JSON.stringify({ data: { TOKEN: odd, AUTHENTICATOR: odd } })
  const reply = await send(await start(t), 'POST', '/session/v1/login-request', { body })
  assert.equal(JSON.parse(reply.text).success, false)
})
