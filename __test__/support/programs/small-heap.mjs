// Appends tiny rows at the default budget, each from a function that awaits it, and prints what the buffer then held.
import { isMainThread, Worker } from 'node:worker_threads'
import { createTableClient, setLogger } from 'snowfeed'

if (isMainThread && process.argv[2] === 'worker') {
  new Worker(new URL(import.meta.url), { resourceLimits: { maxOldGenerationSizeMb: 64 } })
} else {
  setLogger(() => {})
  const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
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
  console.log(JSON.stringify({ refusal, bufferedBytes: client.getStats().bufferedBytes }))
  await client.close({ waitForFlush: false })
}
