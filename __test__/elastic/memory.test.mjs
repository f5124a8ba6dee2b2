import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { startMock } from '../support/mock.mjs'
import { emulate, MIB, outage, TARGET, until } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`

for (const [rows, maxBufferedBytes, compression] of [
  ['sensor', 64 * MIB, 'zstd'],
  ['sensor', 64 * MIB, 'none'],
  ['tiny', 64 * MIB, 'zstd'],
]) {
  test(`an outage keeps memory bounded and loses nothing: ${rows} rows, ${maxBufferedBytes / MIB} MiB, ${compression}`, async (t) => {
    const emulator = await emulate(t)
    const end = outage(emulator)
    const options = { properties: emulator.properties, maxBufferedBytes, compression }
    const { child, nextMessage, exited } = runProgram(t, 'flood.mjs', options, { args: [rows] })
    assert.equal(await nextMessage(), 'refused')
    const seen = emulator.requests.length
    await until(() => emulator.requests.length >= seen + 2)
    child.send('report')
    const { accepted, grownBytes } = await nextMessage()
    end()

    const { code, stdout, stderr } = await exited
    assert.equal(code, 0, stderr)
    const stored = emulator.rows(TARGET.tableName, { raw: true })
    assert.deepEqual([Number(stdout), stored.length, new Set(stored).size], Array(3).fill(accepted))
    const limitBytes = 1.5 * maxBufferedBytes + 32e6
    const summary = `${accepted} rows took ${megabytes(grownBytes)} of ${megabytes(limitBytes)}`
    t.diagnostic(summary)
    assert.ok(grownBytes <= limitBytes, summary)
  })
}

test('memory levels off under batches of mixed sizes', async (t) => {
  const { properties } = await startMock(t)
  const run = { args: [sized(18, 45)], execArgv: ['--expose-gc'] }
  const { code, stdout, stderr } = await runProgram(t, 'soak.mjs', { properties }, run).exited
  assert.equal(code, 0, stderr)
  const samples = JSON.parse(stdout)
  const third = samples.length / 3
  const median = (from) => samples.slice(from, from + third).sort((a, b) => a - b)[third >> 1]
  const [middle, last] = [median(third), median(2 * third)]
  // Each round sends about 7 MB in 15,000 appends, so a third sends well over the bound.
  assert.ok(last - middle < 16e6, `${megabytes(middle)} became ${megabytes(last)}`)
})
