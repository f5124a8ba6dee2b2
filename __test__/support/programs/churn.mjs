// Creates and closes clients, and prints what the process holds after each fifth of them. Needs --expose-gc.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { createTableClient } from 'snowfeed'

const { spool, ...options } = JSON.parse(process.env.CLIENT_OPTIONS)
const total = Number(process.argv[2])
const samples = []

function countThreads() {
  const names = readdirSync('/proc/self/task').flatMap((id) => {
    try {
      return readFileSync(`/proc/self/task/${id}/comm`, 'utf8').trim()
    } catch {
      // The thread has ended since it was listed.
      return []
    }
  })
  const diskThreads = names.filter((name) => name === 'snowfeed-disk').length
  return { threads: names.length - diskThreads, diskThreads }
}

for (let id = 1; id <= total; id++) {
  const client = await createTableClient({ ...options, spool: id % 10 === 0 ? spool : undefined })
  await (await client.getElasticChannel()).appendRowWithWait({ id })
  await client.close()
  if (id % (total / 5) !== 0) continue
  // Counted before a collection: close itself must free them.
  await delay(100)
  const counts = { ...countThreads(), descriptors: readdirSync('/proc/self/fd').length }
  globalThis.gc()
  samples.push({ ...counts, rss: process.memoryUsage.rss(), heap: process.memoryUsage().heapUsed })
}

// The disk's pool adds a thread whenever none is idle at that instant, and ends it after 10 s without work.
const deadline = Date.now() + 30_000
while (countThreads().diskThreads > 0 && Date.now() < deadline) await delay(100)
console.log(JSON.stringify({ samples, atRest: countThreads() }))
