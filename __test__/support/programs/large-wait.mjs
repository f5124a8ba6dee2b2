// A table waits for most of the default budget, while another table of its connection always holds a small claim.
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from 'snowfeed'

const { properties } = JSON.parse(process.env.CLIENT_OPTIONS)
const connection = connect({ properties, dbName: 'DB', schemaName: 'SCHEMA' })
const [small, large] = [connection.table('SMALL'), connection.table('LARGE')]
await small.appendRowWithWait({ id: 0 })
const rows = Array.from({ length: 100 }, () => ({ text: 'x'.repeat(100_000) }))
large.appendRows(rows)
try {
  large.appendRows(rows)
} catch (error) {
  console.log(error.errorCode)
}
let isServed = false
const wait = large.waitForCapacity({ timeoutMs: 30_000 }).then(() => {
  isServed = true
  large.appendRows(rows)
})
while (!isServed) {
  await small.waitForCapacity()
  await delay(10)
}
await wait
await connection.close()
