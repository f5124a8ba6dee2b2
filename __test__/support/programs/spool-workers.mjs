// Gives one spool to a series of Workers, terminates each while it appends, and prints the ids that were synced.
import { once } from 'node:events'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'

if (isMainThread) {
  const synced = []
  for (let round = 0; round < Number(process.argv[2]); round++) {
    const worker = new Worker(new URL(import.meta.url), { workerData: round * 100_000 })
    worker.on('message', (id) => synced.push(id))
    await once(worker, 'message')
    await worker.terminate()
  }
  console.log(JSON.stringify(synced))
} else {
  const { createTableClient } = await import('snowfeed')
  const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
  const channel = await client.getElasticChannel()
  for (let id = workerData; ; id++) {
    channel.appendRowToSpool({ id }).then(() => parentPort.postMessage(id))
    if (id % 5 === 0) await new Promise(setImmediate)
  }
}
