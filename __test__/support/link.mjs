// A stand-in for the network between a client and a loopback server.
import { once } from 'node:events'
import { connect, createServer } from 'node:net'

const TICK_MS = 5

/**
 * Relays TCP to `port`. All connections share `bytesPerSecond` on the way there, in equal parts, and answers come back
 * at once. With `hasBuffers`, it takes any upload at once and passes it on slowly, so the client sees no progress.
 */
export async function startLink(t, port, { bytesPerSecond = Infinity, hasBuffers = false } = {}) {
  const pairs = new Set()
  const server = createServer({ highWaterMark: hasBuffers ? 2 ** 30 : 16_384 }, (client) => {
    const pair = { client, upstream: connect(port, '127.0.0.1').setNoDelay(), isDead: false }
    const end = () => {
      pairs.delete(pair)
      client.destroy()
      pair.upstream.destroy()
    }
    pairs.add(pair)
    client.setNoDelay().on('readable', relay).on('error', end).on('end', end)
    pair.upstream.on('data', (bytes) => client.write(bytes)).on('error', end)
    pair.upstream.on('close', () => client.end())
  })

  let [credit, creditedAtMs] = [0, performance.now()]
  function relay() {
    const atMs = performance.now()
    // An idle link saves up no more than a few ticks.
    const earned = credit + ((atMs - creditedAtMs) * bytesPerSecond) / 1000
    credit = bytesPerSecond === Infinity ? 2 ** 30 : Math.min(earned, (8 * TICK_MS * bytesPerSecond) / 1000)
    creditedAtMs = atMs
    const waiting = [...pairs].filter(({ client, isDead }) => !isDead && client.readableLength > 0)
    const share = Math.floor(credit / waiting.length)
    for (const { client, upstream } of share > 0 ? waiting : []) {
      const bytes = client.read(Math.min(share, client.readableLength))
      credit -= bytes.length
      link.carriedBytes += bytes.length
      upstream.write(bytes)
    }
  }

  const ticker = setInterval(relay, TICK_MS).unref()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => {
    clearInterval(ticker)
    server.close()
    for (const { client } of pairs) client.destroy()
  })
  const link = {
    url: `http://127.0.0.1:${server.address().port}`,
    carriedBytes: 0,
    /** The connections that are open now carry nothing more, and say nothing of it. Gives their number. */
    killSilently() {
      for (const pair of pairs) pair.isDead = true
      return pairs.size
    },
    /** They answer their next bytes with a reset, as a firewall that has forgotten them does. Gives their number. */
    forget() {
      for (const { client } of pairs) client.on('readable', () => client.resetAndDestroy())
      return this.killSilently()
    },
  }
  return link
}
