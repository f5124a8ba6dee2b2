import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'

/** A proxy that joins every CONNECT to one loopback port, whatever name was asked for, and refuses all else. */
export async function startProxy(t, port) {
  const requests = []
  const sockets = []
  const server = createServer((request, response) => {
    requests.push(request)
    response.writeHead(405).end()
  })
  server.on('connect', (request, client) => {
    requests.push(request)
    const upstream = connect(port, '127.0.0.1', () => {
      client.write('HTTP/1.1 200 Connection Established\r\n\r\n')
      client.pipe(upstream).pipe(client)
    })
    client.on('error', () => upstream.destroy())
    upstream.on('error', () => client.destroy())
    sockets.push(client, upstream)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => {
    server.close().closeAllConnections()
    for (const socket of sockets) socket.destroy()
  })
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    targets: () => [...new Set(requests.map((request) => request.url))].sort(),
  }
}
