// A table waits for most of the default budget, while another table always holds claims. It holds small ones that it
// never uses, or with `stream` its callers overlap and hold 2.5 MB. With `apart`, the tables have a connection each.
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from 'snowfeed'

const { properties } = JSON.parse(process.env.CLIENT_OPTIONS)
const [isStream, isApart] = ['stream', 'apart'].map((name) => process.argv.includes(name))
const open = () => connect({ properties, dbName: 'DB', schemaName: 'SCHEMA' })
const first = open()
const second = isApart ? open() : first
const [busy, large] = [first.table('BUSY'), second.table('LARGE')]
const row = { text: 'x'.repeat(100_000) }
const rows = Array(100).fill(row)
await busy.appendRowWithWait(isStream ? row : { id: 0 })
if (isStream) await Promise.all(Array.from({ length: 20 }, () => busy.waitForCapacity()))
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
  if (isStream) busy.appendRow(row)
  await delay(isStream ? 5 : 10)
}
await wait
await Promise.all([first.close(), second.close()])
