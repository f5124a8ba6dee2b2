// What a program can do with a spool. The first argument picks one, and the second is its first row id.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { writeSync } from 'node:fs'
import { createTableClient } from 'snowfeed'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
let nextId = Number(process.argv[3] ?? 0)

const bulky = (bytes) => ({ id: nextId++, pad: randomBytes(bytes).toString('base64') })
const spoolMany = (count, makeRow = () => ({ id: nextId++ })) =>
  Promise.all(Array.from({ length: count }, () => channel.appendRowToSpool(makeRow())))
const print = (value) => console.log(JSON.stringify(value))

function watchMemory() {
  const baselineBytes = process.memoryUsage.rss()
  let peakBytes = baselineBytes
  setInterval(() => {
    peakBytes = Math.max(peakBytes, process.memoryUsage.rss())
  }, 5).unref()
  return () => peakBytes - baselineBytes
}

const programs = {
  /** Prints each id that was promised to be on disk, and dies right after the 300th, with more under way. */
  async killed() {
    let synced = 0
    async function write() {
      for (;;) {
        const id = nextId++
        await channel.appendRowToSpool({ id })
        writeSync(1, `${id}\n`)
        if (++synced === 300) process.kill(process.pid, 'SIGKILL')
        if (id % 3 === 0) await new Promise(setImmediate)
      }
    }
    await Promise.all(Array.from({ length: 23 }, write))
  },
  async hold() {
    await spoolMany(10)
    process.send('holding')
    await once(process, 'message')
  },
  synced: () => spoolMany(100),
  unawaited() {
    for (let count = 0; count < 100; count++) channel.appendRow({ id: nextId++ })
  },
  async awaitsAppend() {
    await channel.appendRowWithWait({ id: 0 })
    print('done')
  },
  async awaitsFlush() {
    await spoolMany(1)
    await channel.waitForFlush()
    print('done')
  },
  async exitMidWrite() {
    await spoolMany(100)
    for (let count = 0; count < 2000; count++) channel.appendRow(bulky(1000))
    await new Promise(setImmediate)
    process.exit(7)
  },
  /** Spools until a write is refused, waits for the outage to end, and then goes on. */
  async refusedWrite() {
    const synced = []
    let refusal
    while (!refusal && nextId < 1000) {
      const row = bulky(20_000)
      await channel.appendRowToSpool(row).then(
        () => synced.push(row.id),
        ({ errorCode, outcome, message }) => {
          refusal = { errorCode, outcome, message }
        },
      )
    }
    process.send({ synced, refusal })
    await once(process, 'message')
    await channel.waitForFlush(20_000)
    await channel.appendRowToSpool({ id: 5000 })
    await client.close({ timeoutMs: 20_000 })
  },
  async batchThenKilled() {
    await channel.appendRowsToSpool(Array.from({ length: 600 }, () => bulky(10_000)))
    process.kill(process.pid, 'SIGKILL')
  },
  async batchWithoutRoom() {
    const rows = Array.from({ length: 600 }, () => bulky(10_000))
    await channel.appendRowsToSpool(rows).catch(({ errorCode, outcome }) => print([errorCode, outcome]))
    await channel.waitForFlush(20_000)
    await channel.appendRowToSpool({ id: 5000 })
    await client.close({ timeoutMs: 20_000 })
    // A restart would send whatever part of the batch had stayed on disk.
    await (await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))).close({ timeoutMs: 20_000 })
  },
  async closeWithoutRoom() {
    channel.appendRow(bulky(3_000_000))
    print(
      await client.close({ waitForFlush: false }).then(
        () => 'resolved',
        (error) => error.errorCode,
      ),
    )
  },
  async backlog() {
    const pad = randomBytes(30_000).toString('base64')
    const grown = watchMemory()
    for (let round = 0; round < 80; round++) await spoolMany(50, () => ({ id: nextId++, pad }))
    print(grown())
    await client.close({ waitForFlush: false })
  },
  async drain() {
    const grown = watchMemory()
    await client.close({ timeoutMs: 50_000 })
    print(grown())
  },
}
await programs[process.argv[2]]()
