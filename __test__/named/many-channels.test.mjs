import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { openInSchema } from '../support/connections.mjs'
import { SIDE_BY_SIDE, startNamedMock } from '../support/named.mjs'
import { emulate, incompressible, MIB, range } from '../support/setup.mjs'

describe('many Named channels', SIDE_BY_SIDE, () => {
  for (const tables of [1, 40]) {
    test(`run the documented loop with 100 kB rows on ${tables} tables, and none throws`, async (t) => {
      const emulator = await emulate(t)
      const { connection } = openInSchema(t, emulator.properties, { maxBufferedBytes: 8 * MIB })
      const pad = incompressible(75_000)
      const produce = async (index) => {
        const { channel } = await connection.openChannel(`T${index % tables}`, { name: `C${index}` })
        for (const position of range(3)) {
          await channel.waitForCapacity()
          channel.appendRow({ pad }, String(position))
        }
        await channel.close()
      }
      await Promise.all(range(200).map(produce))
      const { rowsAcknowledged, refusals } = connection.getStats()
      assert.deepEqual([rowsAcknowledged, refusals], [600, 0])
    })
  }

  test('share a bounded pool of sockets through a failover', async (t) => {
    const { mock, client, usual } = await startNamedMock(t)
    const opened = await Promise.all(range(2000).map((index) => client.openChannel({ name: `C${index}` })))
    // The pipe moves during the first two sign-ins, and then every channel has to be reopened.
    const reopened = new Set()
    mock.script.open = (request) => reopened.add(request.path.split('/').at(-1)) && usual.open(request)
    mock.script.append = (request) => {
      if (mock.requests('token').length < 3) return { status: 410 }
      if (reopened.has(request.path.split('/').at(-2))) return usual.append(request)
      return { status: 409, body: { code: 'ERR_CHANNEL_MUST_BE_REOPENED' } }
    }
    await Promise.all(opened.map(({ channel }, id) => channel.appendRowWithWait({ id }, '0')))
    assert.equal(mock.requests('open').length, 4000)
    assert.ok(mock.peakConnections() <= 130, `${mock.peakConnections()} sockets were open at once`)
  })
})

describe('rows that await their commit stay within the bound on memory', { timeout: 120_000 }, () => {
  for (const [shape, name] of [
    ['batches', 'appendRows of 1,000 small rows'],
    ['offsets', 'offsets of 1,000 characters'],
    ['waited', 'promises, and offsets in no order'],
  ]) {
    test(`with ${name}`, async (t) => {
      const { mock } = await startNamedMock(t)
      mock.script.append = () => ({ body: { next_continuation_token: '0_1' } })
      const options = { properties: mock.properties, maxBufferedBytes: 8 * MIB }
      const run = { args: [shape], execArgv: ['--max-semi-space-size=2'] }
      const { code, stdout, stderr } = await runProgram(t, 'uncommitted.mjs', options, run).exited
      assert.equal(code, 0, stderr)
      assert.ok(Number(stdout) <= 1.5 * 8 * MIB + 32e6, `They took ${stdout} bytes`)
    })
  }
})
