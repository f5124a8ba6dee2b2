import assert from 'node:assert/strict'
import { test } from 'node:test'
import { BOUNDED } from '../support/connections.mjs'
import { startLink } from '../support/link.mjs'
import { holdAppends, startMock } from '../support/mock.mjs'
import { connect, range, until } from '../support/setup.mjs'

for (const [how, kill] of [
  ['go dead silently', (link) => link.killSilently()],
  ['are forgotten by a firewall', (link) => link.forget()],
]) {
  test(`when all pooled sockets ${how}, an append takes one retry`, BOUNDED, async (t) => {
    const mock = await startMock(t)
    const link = await startLink(t, mock.port)
    const client = await connect(t, { ...mock.properties, url: link.url }, { requestTimeoutMs: 2000 })
    const channel = await client.getElasticChannel()
    const { held, release } = holdAppends(mock)
    for (const id of range(8)) {
      channel.appendRow({ id })
      channel.initiateFlush()
      await until(() => held.length === id + 1)
    }
    release()
    await channel.waitForFlush()
    assert.ok(kill(link) >= 8)

    await channel.appendRowWithWait({ id: 8 })
    assert.equal(client.getStats().retries, 1)
  })
}
