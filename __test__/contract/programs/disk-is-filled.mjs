// Appends before, while and after another file takes the whole disk, and prints what became of each append.
import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { describeError, openChannel, takeRestOfDisk } from './common.mjs'

const { channel, close } = await openChannel()
const appends = []

async function append(bytes) {
  const result = { id: appends.length }
  appends.push(result)
  try {
    await channel.appendRowWithWait({ id: result.id, pad: randomBytes(bytes).toString('base64') })
  } catch (error) {
    result.error = describeError(error)
  }
  return !result.error
}

await append(10)
await channel.waitForFlush()
const free = takeRestOfDisk()
// This is more than the channel could free by deleting what it has delivered.
await append(200_000)
free()
while (!(await append(200_000)) && appends.length < 100) await delay(100)
await close()
await (await openChannel()).close()
console.log(JSON.stringify(appends))
