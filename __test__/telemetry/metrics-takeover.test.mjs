import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { Worker } from 'node:worker_threads'
import { startMock } from '../support/mock.mjs'
import { captureLogs, connect, setEnv, TARGET, until } from '../support/setup.mjs'

const IN_WORKER = `
const { parentPort, workerData: { entry, options } } = require('node:worker_threads')
require(entry).createTableClient(options).then(() => parentPort.on('message', () => {}).postMessage('serving'))`

async function startWorker(t, properties, env) {
  const workerData = { entry: createRequire(import.meta.url).resolve('snowfeed'), options: { ...TARGET, properties } }
  const worker = new Worker(IN_WORKER, { eval: true, workerData, env: { ...process.env, ...env } })
  t.after(() => worker.terminate())
  await once(worker, 'message')
  return worker
}

// It comes first, because the process must not have served the endpoint yet.
test("another program's port is not taken while that restarts", async (t) => {
  const [{ properties }, owner] = [await startMock(t), createServer()]
  t.after(() => owner.close())
  await once(owner.listen(0, '127.0.0.1'), 'listening')
  const { port } = owner.address()
  const env = { SS_ENABLE_METRICS: 'true', SS_METRICS_PORT: port, SS_LOG_LEVEL: 'off' }
  await startWorker(t, properties, env)

  await once(owner.close(), 'close')
  // Only time can show that nothing happens. A thread tries again after one second.
  await delay(1500)
  await assert.doesNotReject(once(owner.listen(port, '127.0.0.1'), 'listening'))
})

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

  const worker = await startWorker(t, properties)
  await connect(t, properties)
  assert.ok(await isServed())

  await worker.terminate()
  await until(isServed, 5000)
  assert.equal(logs.length, 1)
})
