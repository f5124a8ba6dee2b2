// At its parent's word it lands a row through each of two clients. Its arguments choose the thread and the logger.
import { once } from 'node:events'
import { isMainThread, Worker } from 'node:worker_threads'
import { createTableClient, setLogger } from 'snowfeed'

if (isMainThread) {
  process.send('ready')
  await once(process, 'message')
  process.disconnect()
}
if (isMainThread && process.argv.includes('worker')) {
  if (process.argv.includes('listen')) process.stderr.on('error', () => {})
  const isCaptured = process.argv.includes('capture')
  const worker = new Worker(new URL(import.meta.url), { stderr: isCaptured })
  if (isCaptured) worker.stderr.pipe(process.stdout)
} else {
  if (process.argv.includes('broken-logger')) setLogger(() => Promise.reject(new Error('The logger broke')))
  for (const id of [0, 1]) {
    const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
    await (await client.getElasticChannel()).appendRowWithWait({ id })
    await client.close()
  }
  if (process.argv.includes('write')) process.stderr.write('Its own line\n')
}
