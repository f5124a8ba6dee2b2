import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { runProgram } from '../support/child.mjs'
import { scopedToken, startMock } from '../support/mock.mjs'
import { commit, open as openNamed } from '../support/named.mjs'
import { until } from '../support/setup.mjs'
import { BOUNDED, startSpool } from '../support/spool.mjs'

/** A client that waited for either of these would outlast its test. */
const NO_TIMEOUTS = { requestTimeoutMs: 3_600_000, connectTimeoutMs: 3_600_000 }

/** Forwards connections to the emulator, which then names the relay as the ingest host. `cut` ends them all. */
async function startRelay(t, emulator) {
  const sockets = new Set()
  const server = createServer((near) => {
    const far = connect(Number(new URL(emulator.url).port), '127.0.0.1')
    near.pipe(far).pipe(near)
    near.on('error', () => far.destroy())
    far.on('error', () => near.destroy())
    sockets.add(near.on('close', () => sockets.delete(near) && far.destroy()))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const cut = (how = 'destroy') => [...sockets].map((socket) => socket[how]()).length
  t.after(() => server.close() && cut())
  return { url: `http://127.0.0.1:${server.address().port}`, cut }
}

async function freeze(child) {
  child.kill('SIGSTOP')
  await until(() => /^State:\s+T/m.test(readFileSync(`/proc/${child.pid}/status`, 'utf8')))
}

const ON_LINUX = { ...BOUNDED, concurrency: true, skip: process.platform !== 'linux' && 'needs /proc' }

describe('after a freeze that cost it its sockets and its token', ON_LINUX, () => {
  for (const [name, to, withSpool] of [
    ['an Elastic channel', 'elastic', false],
    ['a spooled channel', 'elastic', true],
    ['a Named channel', 'named', false],
  ]) {
    test(`${name} carries on, whether it was idle or awaiting a reply`, async (t) => {
      const { emulator, options, ids, appends } = await startSpool(t)
      const relay = await startRelay(t, emulator)
      const properties = { ...emulator.properties, url: relay.url }
      const settings = { properties, spool: withSpool ? options.spool : undefined, ...NO_TIMEOUTS }
      const { child, nextMessage } = runProgram(t, 'invocations.mjs', settings)
      await nextMessage()
      child.send({ id: 0, to })
      await nextMessage()

      for (const [id, how] of [
        [1, 'destroy'],
        [2, 'resetAndDestroy'],
      ]) {
        await freeze(child)
        assert.ok(relay.cut(how) > 0)
        emulator.fault({ expireTokens: true })
        child.send({ id, to })
        child.kill('SIGCONT')
        assert.equal(await nextMessage(), id)
      }

      const seen = appends().length
      emulator.fault({ hang: true })
      child.send({ id: 3, to })
      await until(() => appends().length > seen)
      await freeze(child)
      relay.cut()
      emulator.fault({ expireTokens: true })
      child.kill('SIGCONT')
      assert.equal(await nextMessage(), 3)
      assert.deepEqual(ids(), [0, 1, 2, 3])
      assert.equal(appends().filter((request) => request.status === 401).length, 3)
    })
  }
})

describe('an idle client makes no requests', { ...BOUNDED, concurrency: true }, () => {
  test('with a spool and channels of both kinds', async (t) => {
    const { emulator, open } = await startSpool(t)
    const { client, channel } = await open()
    // Without a count from before the row, no status shows that it covers the row, and the client looks again.
    await channel.getChannelStatus()
    await channel.appendRowWithWait({ id: 0 })
    await commit(await openNamed(client), 1)
    // A status that covers the last row ends the look for rejected ones.
    await channel.getChannelStatus()
    const seen = emulator.requests.length
    await delay(2500)
    assert.deepEqual(emulator.requests.slice(seen), [])
  })

  test('even when its token expires', async (t) => {
    const mock = await startMock(t, { token: () => ({ body: scopedToken(0, 2) }) })
    const rowsParsed = () => ({ rows_parsed: mock.requests('append').length })
    mock.script.status = () => ({ body: { channel_statuses: { ELASTIC: rowsParsed() } } })
    const { channel } = await (await startSpool(t)).open({ properties: mock.properties })
    await channel.getChannelStatus()
    await channel.appendRowWithWait({ id: 0 })
    await channel.getChannelStatus()
    const seen = mock.requests().length
    await delay(2500)
    assert.equal(mock.requests().length, seen)
  })
})
