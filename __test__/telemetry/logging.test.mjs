import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setLogger } from 'snowfeed'
import { runProgram } from '../support/child.mjs'
import { captureLogs, emulate, rejection, setEnv, start, until } from '../support/setup.mjs'

async function loseARow({ emulator, channel }) {
  emulator.fault({ status: 400 })
  channel.appendRow({ id: 0 })
  await rejection(channel.waitForFlush())
}

test('a record has a level, a time, a message and fields', async (t) => {
  const logs = captureLogs(t)
  await loseARow(await start(t))
  await until(() => logs.length > 0)
  for (const record of logs) {
    assert.deepEqual(Object.keys(record).sort(), ['fields', 'level', 'message', 'time'])
    assert.match(record.level, /^(warn|error)$/)
    assert.ok(new Date(record.time) > new Date(2020, 0))
    assert.deepEqual([typeof record.message, typeof record.fields], ['string', 'object'])
  }
})

test('SS_LOG_LEVEL shows more', async (t) => {
  setEnv(t, { SS_LOG_LEVEL: 'DEBUG' })
  const logs = captureLogs(t)
  const { channel } = await start(t)
  await channel.appendRowWithWait({ id: 0 })
  await until(() => logs.some((record) => /^(info|debug)$/.test(record.level)))
  assert.ok(logs.every((record) => record.level !== 'trace'))
})

test('SS_LOG_LEVEL shows less', async (t) => {
  setEnv(t, { SS_LOG_LEVEL: 'error' })
  const logs = captureLogs(t)
  await loseARow(await start(t, { properties: { unknown_key: 'would warn' } }))
  await until(() => logs.length > 0)
  assert.deepEqual([...new Set(logs.map((record) => record.level))], ['error'])
})

test('a logger that throws stops nothing', async (t) => {
  const logger = t.mock.fn(() => assert.fail('logger broke'))
  t.mock.method(process.stderr, 'write', () => true)
  setLogger(logger)
  t.after(() => setLogger(() => {}))
  const context = await start(t)
  await loseARow(context)
  await until(() => logger.mock.callCount() > 0)
  await context.channel.appendRowWithWait({ id: 1 })
  assert.deepEqual(context.ids(), [1])
})

for (const [name, ending] of [
  ['by default', 'pending'],
  ['after setLogger(null)', 'loggerReset'],
]) {
  test(`${name}, a failure reaches stderr before the process ends`, async (t) => {
    const emulator = await emulate(t)
    const { properties } = emulator
    emulator.fault({ status: 400, body: { code: 'ERR_REFUSED' } })
    const { stdout, stderr } = await runProgram(t, 'endings.mjs', { properties }, { args: [ending] }).exited
    assert.match(stderr, /ERR_REFUSED/)
    assert.equal(stdout, '')
  })
}
