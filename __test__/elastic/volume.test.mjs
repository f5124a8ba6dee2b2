import assert from 'node:assert/strict'
import { test } from 'node:test'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { runProgram } from '../support/child.mjs'
import { emulate, TARGET } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

// Even the quick size is more than the default buffer holds.
const total = sized(120_000, 1_000_000)

test(`${total.toLocaleString('en')} sensor rows, one promise each, arrive complete`, async (t) => {
  const emulator = await emulate(t)
  // In a process of its own, because the test runner's async hooks slow every promise down.
  const producer = runProgram(t, 'produce.mjs', { properties: emulator.properties }, { args: [String(total)] })
  const { code, stdout, stderr } = await producer.exited
  assert.deepEqual([code, Number(stdout)], [0, total], stderr)

  const stored = emulator.rows(TARGET.tableName, { raw: true })
  assert.equal(stored.length, total)
  // An EVENT_ID is the first field of its row, and ends in the row's index.
  const inOrder = Array(total)
  for (const line of stored) inOrder[Number.parseInt(line.slice(41, 49), 16)] = line
  let index = 0
  for (const row of sensorRows(1, total)) assert.equal(inOrder[index++], JSON.stringify(row))
})
