// Closes a channel in each way, the later ones in an outage, and prints how many timers each close left running.
import { createHook } from 'node:async_hooks'
import { once } from 'node:events'
import { openChannel } from './common.mjs'

const HOUR = { timeoutMs: 3_600_000 }
const ignore = () => {}

// A hook also sees the timers that do not keep the process alive.
const timers = new Set()
createHook({
  init: (id, type) => type === 'Timeout' && timers.add(id),
  destroy: (id) => timers.delete(id),
}).enable()

async function timersAfter(ending, whileOpen) {
  const { channel, close } = await openChannel()
  const waits = Promise.allSettled([
    channel.appendRowWithWait({ id: 0 }),
    channel.waitForFlush(HOUR),
    channel.waitForCapacity(HOUR),
  ])
  await whileOpen?.()
  await close(ending).catch(ignore)
  await waits
  // The hook hears of a cleared timer a turn later.
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate)
  return timers.size
}

function ask(question) {
  process.send(question)
  return once(process, 'message')
}

const left = [await timersAfter(HOUR)]
await ask('start the outage')
left.push(await timersAfter({ timeoutMs: 50 }, () => ask('wait for a retry')))
left.push(await timersAfter({ waitForFlush: false }))
console.log(JSON.stringify(left))
