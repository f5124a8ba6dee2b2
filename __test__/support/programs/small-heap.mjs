// Appends tiny rows to each of some clients at the default budget, each row from a function that awaits it, and prints
// what their buffers then held.
import { isMainThread, Worker, workerData } from 'node:worker_threads'
import { createTableClient, setLogger } from 'snowfeed'

async function fill(client) {
  const channel = await client.getElasticChannel()
  let refusal
  async function handle(id) {
    try {
      await channel.appendRowWithWait({ id })
    } catch (error) {
      refusal ??= error.errorCode
    }
  }
  for (let id = 0; refusal === undefined; id++) handle(id)
  return { refusal, bufferedBytes: client.getStats().bufferedBytes }
}

const [place, count = 1] = workerData ?? process.argv.slice(2)
if (isMainThread && place === 'worker') {
  const resourceLimits = { maxOldGenerationSizeMb: 64 }
  new Worker(new URL(import.meta.url), { resourceLimits, workerData: [place, count] })
} else {
  setLogger(() => {})
  const [clients, results] = [[], []]
  while (clients.length < count) {
    clients.push(await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS)))
    results.push(await fill(clients.at(-1)))
  }
  console.log(JSON.stringify(results))
  for (const client of clients) await client.close({ waitForFlush: false })
}
