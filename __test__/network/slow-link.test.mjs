import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { describe, test } from 'node:test'
import { BOUNDED, openInSchema } from '../support/connections.mjs'
import { startLink } from '../support/link.mjs'
import { idsIn, scopedToken, startMock } from '../support/mock.mjs'
import { open, startNamedMock } from '../support/named.mjs'
import { connect, padded, range, temporaryDirectory, until } from '../support/setup.mjs'

const ROW_BYTES = 10_000
const onLinux = { ...BOUNDED, skip: process.platform !== 'linux' && 'only Linux tells how far an upload has got' }

async function behind(t, mock, link, options) {
  const { url } = await startLink(t, mock.port, link)
  return connect(t, { ...mock.properties, url }, { compression: 'none', requestTimeoutMs: 3000, ...options })
}

const stored = (mock) => [...new Set(mock.requests('append').flatMap(idsIn))].sort((a, b) => a - b)

describe('on a slow link', { concurrency: true }, () => {
  for (const hasSpool of [false, true]) {
    test(`an upload that moves does not time out${hasSpool ? ', with a spool' : ''}`, onLinux, async (t) => {
      const mock = await startMock(t)
      const spool = hasSpool ? { dir: temporaryDirectory(t) } : undefined
      const client = await behind(t, mock, { bytesPerSecond: 400_000 }, { spool })
      const channel = await client.getElasticChannel()
      for (const id of range(580)) channel.appendRow(padded(id, ROW_BYTES))
      await client.close()
      assert.deepEqual([stored(mock), client.getStats().retries], [range(580), 0])
    })
  }

  test("nor does a Named channel's", onLinux, async (t) => {
    const { mock } = await startNamedMock(t)
    const client = await behind(t, mock, { bytesPerSecond: 400_000 })
    const channel = await open(client)
    for (const id of range(350)) channel.appendRow(padded(id, ROW_BYTES), String(id))
    await channel.close()
    assert.deepEqual([mock.requests('append').flatMap(idsIn), client.getStats().retries], [range(350), 0])
  })

  test('large uploads take turns, so the first rows are acknowledged early', onLinux, async (t) => {
    const mock = await startMock(t)
    const link = await startLink(t, mock.port, { bytesPerSecond: 1_000_000 })
    const client = await connect(t, { ...mock.properties, url: link.url }, { compression: 'none' })
    const channel = await client.getElasticChannel()
    await Promise.any(range(1600).map((id) => channel.appendRowWithWait(padded(id, ROW_BYTES))))
    assert.ok(link.carriedBytes < 6_000_000, `The first acknowledgement took ${link.carriedBytes} bytes of 16 MB`)
  })

  test('tables take turns too, and a small upload passes the large ones that wait', onLinux, async (t) => {
    const mock = await startMock(t)
    const link = await startLink(t, mock.port, { bytesPerSecond: 600_000 })
    const { connection } = openInSchema(t, { ...mock.properties, url: link.url }, { compression: 'none' })
    const fill = (table) => range(380).map((id) => connection.table(table).appendRowWithWait(padded(id, ROW_BYTES)))
    const carriedAt = (appends) => Promise.any(appends).then(() => link.carriedBytes)
    const firsts = range(6).map((table) => carriedAt(fill(`T${table}`)))
    const first = await Promise.race(firsts)
    const small = await carriedAt([connection.table('SMALL').appendRowWithWait(padded(0, 100_000))])
    const last = Math.max(...(await Promise.all(firsts)))
    // Each table has two batches of about 2 MB.
    assert.ok(first < 6e6 && small < first + 4e6 && last < 17e6, `They took ${[first, small, last]} bytes`)
  })

  test('a batch that waited for its turn leaves with the current token', onLinux, async (t) => {
    let tokens = 0
    const mock = await startMock(t, { token: () => ({ body: scopedToken(tokens++, 4) }) })
    const client = await behind(t, mock, { bytesPerSecond: 1_500_000 }, { requestTimeoutMs: 60_000 })
    const channel = await client.getElasticChannel()
    await Promise.all(range(1500).map((id) => channel.appendRowWithWait(padded(id, ROW_BYTES))))
    // All eight batches were ready at the start, and the link takes more than two tokens' lives to carry them.
    assert.ok(new Set(mock.requests('append').map(({ bearer }) => bearer)).size > 1)
  })

  for (const [how, read] of [
    ['never read', () => {}],
    ['read very slowly', (request) => setInterval(() => request.read(), 500).unref()],
  ]) {
    test(`a table whose uploads are ${how} does not hold up another's`, BOUNDED, async (t) => {
      let stuckRequests = 0
      const server = createServer((request, response) => {
        if (!request.url.includes('STUCK')) return request.resume().on('end', () => response.end('{}'))
        stuckRequests++
        read(request)
      })
      await once(server.listen(0, '127.0.0.1'), 'listening')
      t.after(() => server.close().closeAllConnections())
      const mock = await startMock(t, { hostname: () => ({ body: `127.0.0.1:${server.address().port}` }) })
      const { connection } = openInSchema(t, mock.properties, { compression: 'none' })
      for (const id of range(2000)) connection.table('STUCK').appendRow(padded(id, ROW_BYTES))
      await until(() => stuckRequests > 0)
      for (const id of range(3)) await connection.table('HEALTHY').appendRowWithWait(padded(id, 100_000))
      assert.ok(stuckRequests < 5, `It waited behind ${stuckRequests} of the stuck table's uploads`)
    })
  }

  test('timeouts shrink the window and the batches, behind a proxy that hides the progress', BOUNDED, async (t) => {
    const mock = await startMock(t)
    const client = await behind(t, mock, { bytesPerSecond: 600_000, hasBuffers: true }, { requestTimeoutMs: 500 })
    const channel = await client.getElasticChannel()
    for (const id of range(600)) channel.appendRow(padded(id, ROW_BYTES))
    await client.close()
    assert.deepEqual(stored(mock), range(600))
    assert.ok(mock.requests('append').length > 6, 'The three full batches were never split')
  })

  test('timeouts do not split a batch that is still of the size that 429s have asked for', BOUNDED, async (t) => {
    /** Sends 1.5 MB, which gets some 429s and then two timeouts, and counts the rows of the request that follows. */
    async function rowsAfter(refusals) {
      const replies = [...range(refusals).map(() => ({ status: 429 })), ...range(2).map(() => new Promise(() => {}))]
      const mock = await startMock(t, { append: () => replies.shift() ?? { status: 200 } })
      const client = await connect(t, mock.properties, { compression: 'none', requestTimeoutMs: 1500 })
      const channel = await client.getElasticChannel()
      await channel.appendRowsWithWait(range(150).map((id) => padded(id, ROW_BYTES)))
      return idsIn(mock.requests('append')[refusals + 2]).length
    }
    const [calm, throttled] = await Promise.all([rowsAfter(0), rowsAfter(2)])
    assert.deepEqual([calm < 150, throttled], [true, 150])
  })

  test('a Named batch, which cannot be split, is given longer instead', BOUNDED, async (t) => {
    const { mock } = await startNamedMock(t)
    // On a busy machine, the usual linger could end amid the appends and make two batches of them.
    const options = { requestTimeoutMs: 500, lingerMs: 3_600_000 }
    const client = await behind(t, mock, { bytesPerSecond: 600_000, hasBuffers: true }, options)
    const channel = await open(client)
    // The first open may have met the short timeout too.
    const opens = mock.requests('open').length
    for (const id of range(150)) channel.appendRow(padded(id, ROW_BYTES), String(id))
    await channel.close()
    const batches = new Set(mock.requests('append').map((it) => `${it.query.continuationToken} ${idsIn(it)}`))
    assert.deepEqual([[...batches], mock.requests('open').length], [[`0_0 ${range(150)}`], opens])
  })

  test('a service that never answers still fails large batches after retryTimeoutMs', BOUNDED, async (t) => {
    const mock = await startMock(t, { append: () => new Promise(() => {}) })
    const options = { compression: 'none', requestTimeoutMs: 200, retryTimeoutMs: 1000 }
    const channel = await (await connect(t, mock.properties, options)).getElasticChannel()
    const results = await Promise.allSettled(range(2400).map((id) => channel.appendRowWithWait(padded(id, ROW_BYTES))))
    assert.deepEqual([...new Set(results.map(({ reason }) => reason?.errorCode))], ['HttpRetriesExhaustedError'])
  })

  test('batches grow again once requests are quick', BOUNDED, async (t) => {
    const mock = await startMock(t, { append: () => new Promise(() => {}) })
    const client = await connect(t, mock.properties, { compression: 'none', requestTimeoutMs: 1000 })
    const channel = await client.getElasticChannel()
    const send = (rows) => Promise.all(range(rows).map((id) => channel.appendRowWithWait(padded(id, ROW_BYTES))))
    const first = send(1000)
    await until(() => client.getStats().retries >= 5)
    mock.script.append = undefined
    await first
    const before = mock.requests('append').length
    await send(1000)
    assert.ok(
      mock
        .requests('append')
        .slice(before)
        .some(({ body }) => body.length > 1_500_000),
    )
  })
})
