// Acknowledged sensor rows a second, a promise per row, beside a bare JSON.stringify loop over the same rows.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { createTableClient } from 'snowfeed'
import { sensorRows } from '../examples/sensors/readings.mjs'

const ROWS = 2_000_000
const OUTSTANDING = 50_000
const ROUND_TRIP_MS = 20
const RUNS = 5

const rows = [...sensorRows(1, 50_000)]
const sink = fork(new URL('sink.mjs', import.meta.url), [ROUND_TRIP_MS])
const [url] = await once(sink, 'message')
const properties = { url, authorization_type: 'PAT', personal_access_token: 'benchmark' }
const client = await createTableClient({ dbName: 'DB', schemaName: 'S', tableName: 'T', properties })
const channel = await client.getElasticChannel()

function stringifyAll() {
  let length = 0
  for (let index = 0; index < ROWS; index++) length += JSON.stringify(rows[index % rows.length]).length
  return length
}

function appendAll() {
  return new Promise((resolve, reject) => {
    let [sent, acknowledged] = [0, 0]
    const send = () => channel.appendRowWithWait(rows[sent++ % rows.length]).then(onAcknowledged, reject)
    const onAcknowledged = () => {
      if (++acknowledged === ROWS) resolve()
      else if (sent < ROWS) send()
    }
    while (sent < OUTSTANDING) send()
  })
}

const rates = new Map([stringifyAll, appendAll].map((contestant) => [contestant, []]))
for (let run = 0; run < RUNS; run++) {
  for (const [contestant, measured] of rates) {
    const start = performance.now()
    await contestant()
    measured.push((ROWS * 1000) / (performance.now() - start))
  }
}
await client.close()
sink.disconnect()

const [loop, snowfeed] = [...rates.values()].map((measured) => measured.sort((a, b) => a - b)[RUNS >> 1])
console.log(`JSON.stringify loop     ${Math.round(loop).toLocaleString('en')} rows/s`)
console.log(`snowfeed, acknowledged  ${Math.round(snowfeed).toLocaleString('en')} rows/s`)
console.log(`ratio                   ${(snowfeed / loop).toFixed(2)}`)
