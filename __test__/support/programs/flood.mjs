// Appends as fast as it can through an outage, and tells its parent how much memory that took.
import { setTimeout as delay } from 'node:timers/promises'
import { createTableClient } from 'snowfeed'
import { sensorRows } from '../../../examples/sensors/readings.mjs'

function* tinyRows() {
  for (let id = 0; ; id++) yield { id }
}

const makeRows = { sensor: sensorRows, tiny: tinyRows }[process.argv[2]]
const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()

// Making rows grows V8's young generation, with or without a client. Let that happen before the baseline.
const recent = []
const warmUp = makeRows()
for (let index = 0; index < 100_000; index++) recent[index % 1000] = warmUp.next().value

const baselineBytes = process.memoryUsage.rss()
const rows = makeRows()
let row = rows.next().value
let accepted = 0
let acknowledged = 0
const count = () => acknowledged++

function appendUntilRefused() {
  try {
    for (; accepted < 5_000_000; accepted++) {
      channel.appendRowWithWait(row, row.EVENT_ID ?? row.id).then(count)
      row = rows.next().value
    }
  } catch (error) {
    if (error.errorCode === 'ReceiverSaturated') return
    throw error
  }
  throw new Error('No append was refused')
}

let pressing = true
process.once('message', () => {
  pressing = false
})
appendUntilRefused()
process.send('refused')
let peakBytes = 0
do {
  await delay(5)
  appendUntilRefused()
  peakBytes = Math.max(peakBytes, process.memoryUsage.rss())
} while (pressing)
process.send({ accepted, grownBytes: peakBytes - baselineBytes })

await client.close({ timeoutMs: 100_000 })
await delay(0)
console.log(acknowledged)
