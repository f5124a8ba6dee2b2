import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { createTableClient, setLogger } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
import './emulator-keys.mjs'

export const TARGET = { dbName: 'DB', schemaName: 'PUBLIC', tableName: 'EVENTS' }
export const MIB = 2 ** 20

const SETTING = /^(SS_.*|SNOWFLAKE_.*|PRIVATE_KEY_PASSPHRASE|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS)$/i

/** A home directory with no configuration in it. */
export const EMPTY_HOME = mkdtempSync(join(tmpdir(), 'snowfeed-home-'))
process.on('exit', () => rmSync(EMPTY_HOME, { recursive: true, force: true }))

// The developer's own settings must not steer a test, or lead it to a real account. Child processes inherit this.
// The live tests need those settings, so they do not import this file.
for (const name of Object.keys(process.env)) if (SETTING.test(name)) delete process.env[name]
process.env.SNOWFLAKE_HOME = EMPTY_HOME
const CLEAN_ENV = { ...process.env }

// Expected warnings must not fill a test's output.
setLogger(() => {})

/** An emulator that ends with the test. */
export async function emulate(t, options) {
  const emulator = await startEmulator(options)
  t.after(() => emulator.close())
  return emulator
}

/** A table client that ends with the test. */
export async function connect(t, properties, options) {
  const client = await createTableClient({ ...TARGET, properties, ...options })
  t.after(() => client.close({ waitForFlush: false }).catch(() => {}))
  return client
}

/** An emulator, a client of it and that client's Elastic channel. */
export async function start(t, { properties, ...options } = {}) {
  const emulator = await emulate(t)
  const client = await connect(t, { ...emulator.properties, ...properties }, options)
  const requests = (kind) => emulator.requests.filter((request) => request.kind === kind)
  return {
    emulator,
    client,
    channel: await client.getElasticChannel(),
    requests,
    appends: () => requests('append'),
    lines: () => emulator.rows(TARGET.tableName, { raw: true }),
    /** The `id` of every stored row, ascending. */
    ids: () =>
      emulator
        .rows(TARGET.tableName)
        .map((row) => row.id)
        .sort((a, b) => a - b),
  }
}

/** The kinds of these requests, without the statuses that are read in the background at times of their own. */
export const foregroundKinds = (requests) => requests.map(({ kind }) => kind).filter((kind) => kind !== 'status')

/** Answers every append with 503 until the returned function is called. */
export const outage = (emulator) => emulator.fault({ status: 503, times: Infinity })

/** Collects what the channel's two handlers are given. */
export function listen(channel) {
  const heard = { successes: [], errors: [] }
  channel.setSuccessHandler((detail) => heard.successes.push(detail))
  channel.setErrorHandler((detail) => heard.errors.push(detail))
  return heard
}

export function captureLogs(t) {
  const records = []
  setLogger((record) => records.push(record))
  t.after(() => setLogger(() => {}))
  return records
}

function setVariable(name, value) {
  if (value === undefined) delete process.env[name]
  else process.env[name] = value
}

/** Sets variables until the test ends. `undefined` removes one. */
export function setEnv(t, variables) {
  for (const [name, value] of Object.entries(variables)) setVariable(name, value)
  t.after(() => {
    for (const name of Object.keys(variables)) setVariable(name, CLEAN_ENV[name])
  })
}

export function temporaryDirectory(t) {
  const directory = mkdtempSync(join(tmpdir(), 'snowfeed-'))
  t.after(() => rmSync(directory, { recursive: true, force: true }))
  return directory
}

export async function until(condition, timeoutMs = 30_000) {
  const startMs = performance.now()
  while (!(await condition())) {
    const waitedMs = performance.now() - startMs
    if (waitedMs >= timeoutMs) assert.fail(`Never became true: ${condition}`)
    // A long wait polls less often, and so ends up to a twentieth late.
    await delay(Math.min(2 + Math.floor(waitedMs / 20), 50))
  }
}

/** What the promise rejects with. */
export const rejection = (promise) =>
  promise.then(
    () => assert.fail('Expected a rejection'),
    (error) => error,
  )

/** What the function throws, synchronously. */
export function thrown(action) {
  try {
    action()
  } catch (error) {
    return error
  }
  assert.fail('Expected a synchronous throw')
}

/** Follows a promise: `state` is 'pending', 'resolved' or 'rejected'. */
export function watch(promise) {
  const watched = { state: 'pending' }
  promise.then(
    () => Object.assign(watched, { state: 'resolved' }),
    (error) => Object.assign(watched, { state: 'rejected', error }),
  )
  return watched
}

export const range = (length) => Array.from({ length }, (_, index) => index)
export const numbered = (count) => range(count).map((id) => ({ id }))
export const padded = (id, bytes = 1000) => ({ id, pad: 'x'.repeat(bytes) })

/** Text that compresses to no less than `bytes`. */
export const incompressible = (bytes) => randomBytes(bytes).toString('base64')

/** Appends rows numbered from 0 until one is refused, and returns how many were accepted. */
export function fill(channel) {
  for (let id = 0; id < 100_000; id++) {
    try {
      channel.appendRow(padded(id))
    } catch (error) {
      assert.equal(error.errorCode, 'ReceiverSaturated')
      return id
    }
  }
  assert.fail('No append was refused')
}
