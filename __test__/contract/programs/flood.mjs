// Appends as much as the channel takes during an outage, and prints how much memory that took.
import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { openChannel, tuning } from './common.mjs'

const noise = randomBytes(2 ** 20).toString('base64')
const text = (id, length) => noise.substr((id * 7919) % (noise.length - length), length)
const batches = Array.from({ length: 10 }, (_, batch) =>
  Array.from({ length: 100 }, (_, id) => ({ id, pad: text(batch * 100 + id, 1000) })),
)
const ignore = () => {}

/** Each has about the bytes that one call counts for, and makes that call. */
const SHAPES = {
  tiny: [256, (channel, id) => channel.appendRowWithWait({ id }, `token-${id}`).catch(ignore)],
  tokens: [4000, (channel, id) => (channel.named ?? channel).appendRow({ id }, randomBytes(1000).toString('hex'))],
  large: [100_000, (channel, id) => channel.appendRow({ id, pad: text(id, 100_000) })],
  batches: [100_000, (channel, id) => channel.appendRows(batches[id % batches.length])],
}
const [bytesPerCall, append] = SHAPES[process.argv[2]]
// A spool takes rows without end. Eight budgets would break the bound if they stayed in memory.
const mostCalls = (8 * tuning.maxBufferedBytes) / bytesPerCall
const QUIET_ROUNDS = 20

const { channel, close } = await openChannel()
channel.setErrorHandler?.(ignore)
const baselineBytes = process.memoryUsage.rss()
let peakBytes = baselineBytes
let calls = 0
for (let quiet = 0; quiet < QUIET_ROUNDS; quiet++) {
  try {
    // A round offers one budget at most, because a fan-out does not throw while one of its legs has room.
    for (const end = Math.min(mostCalls, calls + mostCalls / 8); calls < end; calls++) {
      append(channel, calls)
      quiet = 0
    }
  } catch (error) {
    if (error.errorCode !== 'ReceiverSaturated') throw error
  }
  await delay(10)
  peakBytes = Math.max(peakBytes, process.memoryUsage.rss())
}
console.log(JSON.stringify({ acceptedBytes: calls * bytesPerCall, grownBytes: peakBytes - baselineBytes }))
await close({ waitForFlush: false }).catch(ignore)
