// Loads the addon in Workers only, and terminates each while it appends.
import { once } from 'node:events'
import { isMainThread, parentPort, Worker } from 'node:worker_threads'

if (isMainThread) {
  for (let round = 0; round < Number(process.argv[2]); round++) {
    const worker = new Worker(new URL(import.meta.url))
    await once(worker, 'message')
    await worker.terminate()
  }
  console.log('survived')
} else {
  const { createTableClient } = await import('snowfeed')
  const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
  const channel = await client.getElasticChannel()
  channel.setSuccessHandler(() => parentPort.postMessage('appending'))
  for (let id = 0; ; id++) {
    channel.appendRow({ id }, id)
    if (id % 20 === 0) await new Promise(setImmediate)
  }
}
