// A node:http server that makes an event of each request. Its parent says which producer gets the events, if any.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buildPool } from '../shapes.mjs'
import { connectForServer } from './index.mjs'

const [{ sink, poolBytes }] = await once(process, 'message')
const { next } = buildPool('sensor', { poolBytes })
const producers = {
  none: { append() {}, waitForFlush() {} },
  plain: await connectForServer('plain', sink),
  snowfeed: await connectForServer('snowfeed', sink),
}
let [producer, requests, startCpu] = [producers.none, 0, process.cpuUsage()]

const server = createServer((_request, response) => {
  requests++
  producer.append(next())
  response.writeHead(204).end()
})
server.keepAliveTimeout = 60_000
server.listen(0, '127.0.0.1', () => process.send(server.address().port))

// Each message ends one spell, whose rows are delivered on its own time, and starts the next.
process.on('message', async (name) => {
  await producer.waitForFlush()
  const { user, system } = process.cpuUsage(startCpu)
  process.send({ cpuUs: user + system, requests })
  producer = producers[name]
  requests = 0
  startCpu = process.cpuUsage()
})
process.on('disconnect', () => process.exit())
