import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { describe, test } from 'node:test'
import { createTableClient } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { BOUNDED } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { startNamedMock } from '../support/named.mjs'
import { connect, MIB, range, rejection, TARGET } from '../support/setup.mjs'

const ONE_ATTEMPT = { retryTimeoutMs: 0, connectTimeoutMs: 1000 }
/** The sockets' buffers take a few megabytes that the client never reads. */
const MOST_WRITTEN_BYTES = 16 * MIB

async function startEndless(t, status) {
  const block = Buffer.alloc(64 * 1024, 'x')
  const endless = { mostBytes: 0 }
  const server = createServer((request, response) => {
    let bytes = 0
    const pump = () => {
      do bytes += block.length
      while (response.write(block))
      endless.mostBytes = Math.max(endless.mostBytes, bytes)
    }
    request.resume()
    response.writeHead(status).on('drain', pump)
    pump()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return Object.assign(endless, { host: `127.0.0.1:${server.address().port}` })
}

async function onIngestHost(t, { host }) {
  const mock = await startMock(t, { hostname: () => ({ body: host }) })
  return (await connect(t, mock.properties, ONE_ATTEMPT)).getElasticChannel()
}

const CALLS = {
  'an append': async (t, endless) => (await onIngestHost(t, endless)).appendRowWithWait({ id: 0 }),
  'a status call': async (t, endless) => (await onIngestHost(t, endless)).getChannelStatus(),
  async 'a sign-in'(t, { host }) {
    const { properties } = await startMock(t)
    await createTableClient({ ...TARGET, properties: { ...properties, url: `http://${host}` }, ...ONE_ATTEMPT })
  },
  async 'a ClickHouse insert'(t, { host }) {
    const channel = await createClickHouseChannel({ url: `http://${host}`, database: 'd', table: 't', ...ONE_ATTEMPT })
    t.after(() => channel.close())
    await channel.appendRowWithWait({ id: 0 })
  },
}

describe('an endless reply is cut short', { concurrency: true }, () => {
  for (const [name, call] of Object.entries(CALLS)) {
    for (const status of [200, 503]) {
      test(`for ${name} that gets ${status}`, BOUNDED, async (t) => {
        const endless = await startEndless(t, status)
        assert.equal((await rejection(call(t, endless))).name, 'StreamingIngestError')
        assert.ok(
          endless.mostBytes > 0 && endless.mostBytes < MOST_WRITTEN_BYTES,
          `${endless.mostBytes} bytes were taken`,
        )
      })
    }
  }

  test('but the statuses of 2,000 channels with long offsets are read whole', async (t) => {
    const { client, offsets } = await startNamedMock(t)
    const names = range(2000).map((index) => `CHANNEL_${index}`)
    for (const name of names) offsets.set(name, name.padEnd(2048, '.'))
    assert.deepEqual(await client.getLatestCommittedOffsetTokens(names), Object.fromEntries(offsets))
  })
})
