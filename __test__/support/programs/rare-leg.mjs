// Routes one row in a thousand to a leg that is down, and prints how much the heap grew. Needs --expose-gc.
import { setImmediate as turn } from 'node:timers/promises'
import { connect, fanOut } from 'snowfeed'

const done = async () => {}
const main = { appendRowWithWait: done, appendRowsWithWait: done }
const rare = connect({ properties: JSON.parse(process.env.CLIENT_OPTIONS).properties }).table('DB.PUBLIC.RARE')
const channel = fanOut({ main, rare }, { route: ({ id }) => (id % 1000 ? ['main'] : ['rare']) })

function heapBytes() {
  globalThis.gc()
  return process.memoryUsage().heapUsed
}

const before = heapBytes()
for (let id = 0; id < 500_000; id++) {
  channel.appendRow({ id }, id)
  if (id % 2000 === 0) await turn()
}
await turn()
console.log(heapBytes() - before)
process.exit()
