// Offers values that cost their maker nothing and could never fit, and prints what refusing them took.
import { openChannel } from './common.mjs'

const { channel, close } = await openChannel()
// Their pages are never written, so they take no memory unless something copies them.
const values = [new Float64Array(32e6), new Uint8Array(260e6), new ArrayBuffer(260e6), [], []]
values[3].length = 1e8
values[4].length = 40e6
const sparse = Object.assign([], { 7e6: 1 })
const doubles = new Float64Array(7e6).fill(Math.PI)
const appends = [
  ...[...values, sparse, doubles].map((value) => () => channel.appendRow({ value })),
  () => channel.appendRows(values[3]),
]

const baselineBytes = process.memoryUsage.rss()
let peakBytes = baselineBytes
const codes = appends.map((append) => {
  try {
    append()
    return 'taken'
  } catch (error) {
    peakBytes = Math.max(peakBytes, process.memoryUsage.rss())
    return error.errorCode
  }
})
console.log(JSON.stringify({ codes, grownBytes: peakBytes - baselineBytes }))
channel.appendRow({ id: 0 })
await close()
