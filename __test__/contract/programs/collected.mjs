// Loads snowfeed and opens a channel in the middle of a request. It prints whether that request's store is freed while
// the channel lives, and whether the channel is freed once it is dropped with a row on its way.
import { AsyncLocalStorage } from 'node:async_hooks'
import { existsSync, readdirSync, readlinkSync } from 'node:fs'
import { createRequire } from 'node:module'
import { setTimeout as delay } from 'node:timers/promises'

async function comesTrue(condition) {
  for (const endMs = performance.now() + 20_000; performance.now() < endMs; await delay(20)) {
    globalThis.gc()
    if (condition()) return true
  }
  return false
}

function socketsAndLocks() {
  const target = (name) => existsSync(`/proc/self/fd/${name}`) && readlinkSync(`/proc/self/fd/${name}`)
  const names = existsSync('/proc/self/fd') ? readdirSync('/proc/self/fd') : []
  return names.map(target).filter((path) => /^socket:|snowfeed-/.test(path)).length
}

const context = new AsyncLocalStorage()
let store = {}
const weakStore = new WeakRef(store)
context.run(store, () => createRequire(import.meta.url)('snowfeed'))
const { openChannel } = await import('./common.mjs')

// The first channel starts the threads, whose descriptors stay.
await (await openChannel()).close()
await delay(100)
const baseline = socketsAndLocks()

let channel
await new Promise((resolve, reject) => {
  const request = async () => {
    ;({ channel } = await openChannel())
    await Promise.all([channel.appendRowWithWait({ id: 0 }), channel.waitForFlush()])
  }
  context.run(store, () => void request().then(resolve, reject))
})
store = undefined
const isStoreFreed = await comesTrue(() => weakStore.deref() === undefined)

channel.appendRow({ id: 1 })
channel.initiateFlush?.()
const weakChannel = new WeakRef(channel)
channel = undefined
const isChannelFreed = await comesTrue(() => weakChannel.deref() === undefined)
const { metricsText } = await import('snowfeed')
const isReleased = await comesTrue(() => socketsAndLocks() <= baseline && !metricsText().includes('client='))
console.log(JSON.stringify({ store: isStoreFreed, channel: isChannelFreed, descriptors: isReleased }))
