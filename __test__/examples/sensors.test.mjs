import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { runScript } from '../support/child.mjs'
import { emulate, temporaryDirectory } from '../support/setup.mjs'

async function runExample(t, env) {
  const script = new URL('../../examples/sensors/main.mjs', import.meta.url)
  const { code, stdout, stderr } = await runScript(t, script, { args: ['--rows', '20000'], env }).exited
  assert.equal(code, 0, stderr)
  assert.match(stdout, /^Channel status +SUCCESS/m)
  return (label) => Number(stdout.match(new RegExp(`^${label} +([\\d,]+)`, 'm'))[1].replaceAll(',', ''))
}

test('the sensors example streams through its faults, and its figures add up', async (t) => {
  const figure = await runExample(t, { SNOWFLAKE_PROFILE: '' })
  assert.equal(figure('Rows acknowledged'), 20_000)
  assert.ok(figure('Duplicates') > 0 && figure('Rows a second') > 0)
  assert.equal(figure('Rows stored'), 20_000 + figure('Duplicates'))
})

test('with SNOWFLAKE_PROFILE, the example goes to that account and table', async (t) => {
  const emulator = await emulate(t)
  const SNOWFLAKE_PROFILE = join(temporaryDirectory(t), 'profile.json')
  writeFileSync(SNOWFLAKE_PROFILE, JSON.stringify(emulator.properties))
  const names = { SNOWFLAKE_DATABASE: 'D', SNOWFLAKE_SCHEMA: 'S', SNOWFLAKE_TABLE: 'T' }
  const figure = await runExample(t, { SNOWFLAKE_PROFILE, ...names })
  assert.deepEqual([figure('Rows acknowledged'), emulator.rows('D.S.T').length], [20_000, 20_000])
})

test('sensor rows follow their seed, and take about 330 bytes each', () => {
  const rows = [...sensorRows(7, 1000)]
  assert.deepEqual([...sensorRows(7, 1000)], rows)
  assert.notDeepEqual([...sensorRows(8, 1000)], rows)
  assert.ok(Math.abs(JSON.stringify(rows).length / rows.length - 330) < 10)
})
