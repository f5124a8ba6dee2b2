import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { Worker } from 'node:worker_threads'
import { startMock } from '../support/mock.mjs'
import { captureLogs, connect, setEnv, TARGET, until } from '../support/setup.mjs'

const IN_WORKER = `
const { parentPort, workerData: { entry, options } } = require('node:worker_threads')
require(entry).createTableClient(options).then(() => parentPort.on('message', () => {}).postMessage('serving'))`

test('another thread takes over the endpoint when the worker that served it ends', async (t) => {
  const [{ properties }, logs] = [await startMock(t), captureLogs(t)]
  const probe = createServer()
  await once(probe.listen(0, '127.0.0.1'), 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  setEnv(t, { SS_ENABLE_METRICS: 'true', SS_METRICS_PORT: port })
  const isServed = () =>
    fetch(`http://127.0.0.1:${port}/metrics`).then(
      async (reply) => /^snowfeed_/m.test(await reply.text()),
      () => false,
    )

  const workerData = { entry: createRequire(import.meta.url).resolve('snowfeed'), options: { ...TARGET, properties } }
  const worker = new Worker(IN_WORKER, { eval: true, workerData })
  t.after(() => worker.terminate())
  await once(worker, 'message')
  await connect(t, properties)
  assert.ok(await isServed())

  await worker.terminate()
  await until(isServed, 5000)
  assert.equal(logs.length, 1)
})
