import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises'
import { runProgram } from '../support/child.mjs'
import { openInSchema } from '../support/connections.mjs'
import { commit, open, SIDE_BY_SIDE, startNamed, startNamedMock } from '../support/named.mjs'
import { emulate, incompressible, MIB, range } from '../support/setup.mjs'
import { CHEAP_BODIES, sized } from '../support/size.mjs'

describe('many Named channels', SIDE_BY_SIDE, () => {
  for (const [tables, kilobytes, channels, readMs = 0] of [
    [1, 100, 200],
    [40, 100, 200],
    [1, 600, 40],
    [1, 100, 200, 60],
  ]) {
    test(`run the documented loop with ${kilobytes} kB rows on ${tables} tables and reads of ${readMs} ms, and none throws`, async (t) => {
      const emulator = await emulate(t)
      const { connection } = openInSchema(t, emulator.properties, { ...CHEAP_BODIES, maxBufferedBytes: 8 * MIB })
      const pad = incompressible(750 * kilobytes)
      const produce = async (index) => {
        const { channel } = await connection.openChannel(`T${index % tables}`, { name: `C${index}` })
        for (const position of range(3)) {
          await channel.waitForCapacity()
          if (readMs > 0) await delay(readMs)
          channel.appendRow({ pad }, String(position))
        }
        await channel.close()
      }
      await Promise.all(range(channels).map(produce))
      const { rowsAcknowledged, refusals } = connection.getStats()
      assert.deepEqual([rowsAcknowledged, refusals], [3 * channels, 0])
    })
  }

  test('go on, with the Elastic channel, when one of them is taken in the middle of a burst', async (t) => {
    const { client, channel, rival, requests } = await startNamed(t)
    const neighbour = await open(client, 'NEIGHBOUR')
    await commit(channel, 0)
    await rival()
    const refused = () => requests('append').some(({ status }) => status === 400)
    // Each burst outlasts the moment between Rust's stopping the channel and the event loop's hearing of it.
    for (let id = 1; !channel.isClosed; await nextTurn()) {
      for (const endMs = performance.now() + (refused() ? 50 : 1); performance.now() < endMs; id++) {
        channel.appendRow({ id }, String(id))
        for (const pauseMs = performance.now() + 1; performance.now() < pauseMs; ) client.getStats()
      }
    }
    await commit(neighbour, 0)
    await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
  })

  test('share a bounded pool of sockets through a failover', async (t) => {
    const { mock, client, usual } = await startNamedMock(t)
    const count = sized(500, 2000)
    const opened = await Promise.all(range(count).map((index) => client.openChannel({ name: `C${index}` })))
    // The pipe moves during the first two sign-ins, and then every channel has to be reopened.
    const reopened = new Set()
    mock.script.open = (request) => reopened.add(request.path.split('/').at(-1)) && usual.open(request)
    mock.script.append = (request) => {
      if (mock.requests('token').length < 3) return { status: 410 }
      if (reopened.has(request.path.split('/').at(-2))) return usual.append(request)
      return { status: 409, body: { code: 'ERR_CHANNEL_MUST_BE_REOPENED' } }
    }
    await Promise.all(opened.map(({ channel }, id) => channel.appendRowWithWait({ id }, '0')))
    assert.equal(mock.requests('open').length, 2 * count)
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
