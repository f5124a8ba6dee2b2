// A table waits for most of the default budget, while another table's callers overlap and always hold 2.5 MB of claims.
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from 'snowfeed'

const { properties } = JSON.parse(process.env.CLIENT_OPTIONS)
const open = () => connect({ properties, dbName: 'DB', schemaName: 'SCHEMA' })
const first = open()
const second = process.argv[2] === 'another connection' ? open() : first
const [busy, large] = [first.table('BUSY'), second.table('LARGE')]
const row = { text: 'x'.repeat(100_000) }
const rows = Array(100).fill(row)
await busy.appendRowWithWait(row)
await Promise.all(Array.from({ length: 20 }, () => busy.waitForCapacity()))
large.appendRows(rows)
try {
  large.appendRows(rows)
} catch (error) {
  console.log(error.errorCode)
}
let isServed = false
const wait = large.waitForCapacity({ timeoutMs: 20_000 }).then(() => {
  isServed = true
  large.appendRows(rows)
})
while (!isServed) {
  await busy.waitForCapacity()
  busy.appendRow(row)
  await delay(5)
}
await wait
await Promise.all([first.close(), second.close()])
