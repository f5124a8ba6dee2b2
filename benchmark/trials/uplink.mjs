// The share of a slow uplink that carries acknowledged rows, from a full buffer and at the defaults.
import { randomBytes } from 'node:crypto'
import { subscribe } from 'node:diagnostics_channel'
import { connect } from 'snowfeed'
import { startLink } from '../../__test__/support/link.mjs'
import { startSink } from '../server/start.mjs'

/** Rows that hardly compress make the largest requests, which is the hard case. */
function fill(channels) {
  try {
    for (let id = 0; ; id++) {
      channels[id % channels.length].appendRow({ ID: id, TOKEN: randomBytes(750).toString('base64') })
    }
  } catch (error) {
    if (error.errorCode !== 'ReceiverSaturated') throw error
  }
}

/** It ends at the first acknowledgement after `seconds`. What is on its way by then counts as lost. */
export default async function uplink({ bytesPerSecond = 100_000, seconds = 75, tableCount = 1 }) {
  const sink = await startSink()
  const { url } = await startLink({ after() {} }, new URL(sink.url).port, { bytesPerSecond })
  const connection = connect({ dbName: 'DB', schemaName: 'PUBLIC', properties: { ...sink.properties, url } })
  await connection.ready()
  let acknowledgedBytes = 0
  const ended = new Promise((resolve) => {
    subscribe('snowfeed:request', ({ status, bytes }) => {
      if (status === 200) acknowledgedBytes += bytes
      if (status === 200 && performance.now() - startMs >= seconds * 1000) resolve()
    })
    setTimeout(resolve, 2000 * seconds + 10_000)
  })
  const startMs = performance.now()
  fill(Array.from({ length: tableCount }, (_, index) => connection.table(`EVENTS_${index}`)))
  await ended
  const share = (acknowledgedBytes * 1000) / (performance.now() - startMs) / bytesPerSecond
  return { share, retries: connection.getStats().retries }
}
