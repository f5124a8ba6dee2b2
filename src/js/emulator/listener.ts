import { once } from 'node:events'
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { createServer as createHttpsServer } from 'node:https'
import type { AddressInfo, Socket } from 'node:net'

export const LOOPBACK = '127.0.0.1'

export interface Connection {
  /** Sends a TCP reset. */
  reset(): void
}

export interface Listener {
  url: string
  close(): Promise<void>
}

export type Handler = (incoming: IncomingMessage, response: ServerResponse, connection: Connection) => Promise<void>

export async function listen(
  port: number,
  tls: { key: string; cert: string } | undefined,
  handle: Handler,
): Promise<Listener> {
  const server = tls ? createHttpsServer(tls) : createHttpServer()
  // An idle connection closed by the server would be a fault that no test asked for.
  server.keepAliveTimeout = 0

  // The TCP sockets, because a TLS socket cannot send a reset and does not exist until its handshake ends.
  const sockets = new Set<Socket>()
  server.on('connection', (socket: Socket) => {
    sockets.add(socket)
    socket.once('close', () => sockets.delete(socket))
  })

  server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
    const { remoteAddress, remotePort } = incoming.socket
    const reset = () => {
      for (const socket of sockets) {
        if (socket.remotePort === remotePort && socket.remoteAddress === remoteAddress) socket.resetAndDestroy()
      }
    }
    handle(incoming, response, { reset }).catch((error: unknown) => {
      // A `when` that threw, or a bug here. Left unhandled so that it fails the test, where a 500 would be retried.
      response.destroy()
      throw error
    })
  })

  server.listen(port, LOOPBACK)
  await once(server, 'listening')

  let closed: Promise<void> | undefined
  return {
    url: `${tls ? 'https' : 'http'}://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    close() {
      closed ??= new Promise((resolve) => {
        server.close(() => resolve())
        for (const socket of sockets) socket.destroy()
      })
      return closed
    },
  }
}
