// Fills one client's default budget in an outage, and prints how other clients in the same process then fare.
import { createTableClient, setLogger } from 'snowfeed'

setLogger(() => {})
const options = JSON.parse(process.env.CLIENT_OPTIONS)
const row = (bytes) => ({ text: 'x'.repeat(bytes) })

async function open(tableName, tuning) {
  const client = await createTableClient({ ...options, tableName, ...tuning })
  return { client, channel: await client.getElasticChannel() }
}

function refusalOf(append) {
  try {
    for (;;) append()
  } catch (error) {
    return error
  }
}

const [stuck, healthy, sized] = [await open('STUCK'), await open('FINE'), await open('FINE', { maxBufferedBytes: 8e6 })]
refusalOf(() => stuck.channel.appendRow(row(10_000)))
const sentBeside = await healthy.channel.appendAll(Array.from({ length: 500 }, () => row(10_000)))
await sized.channel.appendRowWithWait(row(4e6))
const { errorCode, message } = refusalOf(() => healthy.channel.appendRow(row(4e6)))
const problems = healthy.client.health().problems.map((problem) => problem.message)

// Nothing happens on the waiting client when the other frees the memory.
const waiting = healthy.channel.waitForCapacity()
await stuck.client.close({ waitForFlush: false })
await waiting
await healthy.channel.appendRowWithWait(row(4e6))

// Its own claim, which is for at most half of the budget, is not in the way of an append that is larger.
await healthy.channel.appendRowWithWait(row(10e6))
await healthy.channel.waitForCapacity()
await healthy.channel.appendRowWithWait(row(10e6))
console.log(JSON.stringify({ sentBeside, errorCode, message, problems, isOk: healthy.client.health().ok }))
