// A worker is promised room and then blocks. Four tables wait for that room, while another connection sends small rows.
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'
import { connect } from 'snowfeed'

const { properties } = JSON.parse(process.env.CLIENT_OPTIONS)
const open = () => connect({ properties, dbName: 'DB', schemaName: 'SCHEMA' })
const rowsOf = (count) => Array(count).fill({ text: 'x'.repeat(100_000) })
const connection = open()

if (isMainThread) {
  const [healthy, gate] = [open(), new Int32Array(new SharedArrayBuffer(4))]
  await healthy.table('SMALL').appendRowWithWait({})
  await once(new Worker(new URL(import.meta.url), { workerData: gate }), 'message')
  const waits = []
  for (const table of ['A', 'B', 'C', 'D'].map((name) => connection.table(name))) {
    try {
      table.appendRows(rowsOf(120))
    } catch {
      waits.push(table.waitForCapacity())
    }
    await delay(250)
  }
  for (let id = 0; id < 300; id++) {
    await healthy.table('SMALL').waitForCapacity({ timeoutMs: 2000 })
    await healthy.table('SMALL').appendRowWithWait({ id })
    await delay(5)
  }
  Atomics.store(gate, 0, 1)
  Atomics.notify(gate, 0)
  await Promise.all(waits)
  console.log(`${waits.length} refused`)
  await healthy.close()
} else {
  await connection.table('BLOCKED').appendRowsWithWait(rowsOf(50))
  await connection.table('BLOCKED').waitForCapacity()
  parentPort.postMessage('promised')
  Atomics.wait(workerData, 0, 0, 60_000)
}
await connection.close()
