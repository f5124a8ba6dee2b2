// Sends ready-made HTTP requests over plain sockets. Node's client costs more than a bare server does, and on the same
// cores it would hide the difference between two servers.
import { once } from 'node:events'
import { connect } from 'node:net'
import { percentile } from './statistics.mjs'

export function postOf(path, headers, body) {
  const all = { host: '127.0.0.1', ...headers, 'content-length': Buffer.byteLength(body) }
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`)
  return Buffer.from(`POST ${path} HTTP/1.1\r\n${lines.join('')}\r\n${body}`)
}

/** Each connection sends a request, and waits for the answer before it sends the next. An answer must end in `}`. */
export async function openLoad(port, connections, requests) {
  let [sent, run] = [0, undefined]

  function open() {
    let [sentMs, isOk] = [0, undefined]
    function send() {
      if (performance.now() >= run.endMs) return run.onIdle()
      sentMs = performance.now()
      socket.write(requests[sent++ % requests.length])
    }
    function onBytes(length, bytes) {
      isOk ??= bytes.toString('latin1', 0, 12) === 'HTTP/1.1 200'
      if (bytes[length - 1] !== 0x7d) return
      if (isOk) run.latencies.push(performance.now() - sentMs)
      else run.refusals++
      isOk = undefined
      send()
    }
    const socket = connect({
      port,
      host: '127.0.0.1',
      noDelay: true,
      onread: { buffer: Buffer.alloc(4096), callback: onBytes },
    })
    return once(socket, 'connect').then(() => ({ socket, send }))
  }
  const senders = await Promise.all(Array.from({ length: connections }, open))

  async function apply(seconds) {
    const startMs = performance.now()
    let busy = connections
    await new Promise((resolve) => {
      run = { endMs: startMs + seconds * 1000, latencies: [], refusals: 0, onIdle: () => --busy || resolve() }
      for (const { send } of senders) send()
    })
    const { latencies, refusals } = run
    const requestsPerSecond = (latencies.length * 1000) / (performance.now() - startMs)
    return { requestsPerSecond, p99Ms: percentile(latencies, 99), refusals }
  }
  return { apply, close: () => senders.map(({ socket }) => socket.destroy()) }
}
