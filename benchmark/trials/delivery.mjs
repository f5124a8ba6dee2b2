// Sends every shape through the emulator, which parses each row, and compares what arrived with what was sent.
import { startEmulator } from 'snowfeed/emulator'
import { connect } from '../contestants/index.mjs'
import { buildPool, SHAPES } from '../shapes.mjs'
import { keepWindowFull } from '../window.mjs'

/** The plain producer has no sign-in of its own. */
async function scopedToken({ url, properties }) {
  const response = await fetch(`${url}/oauth/token`, {
    method: 'POST',
    headers: {
      accept: 'application/json',
      authorization: `Bearer ${properties.personal_access_token}`,
      'x-snowflake-authorization-token-type': 'PROGRAMMATIC_ACCESS_TOKEN',
      'content-type': 'application/x-www-form-urlencoded',
    },
    body: new URLSearchParams({
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      subject_token_type: 'programmatic_access_token',
      scope: '127.0.0.1',
    }),
  })
  if (!response.ok) throw new Error(`The emulator refused the sign-in: ${await response.text()}`)
  return response.text()
}

const sortedTexts = (rows) => rows.map((row) => JSON.stringify(row)).sort()

export default async function delivery({ contestant = 'snowfeed', poolBytes = 4e6 }) {
  const totals = { sent: 0, arrived: 0, identical: 0 }
  for (const shape of Object.keys(SHAPES)) {
    const pool = buildPool(shape, { poolBytes })
    const emulator = await startEmulator()
    const { url, properties } = emulator
    const producer = await connect(contestant, { url, properties, token: await scopedToken(emulator) })
    await keepWindowFull(producer, pool, { outstanding: pool.rows.length / 2, rows: pool.rows.length })
    await producer.close()
    await emulator.close()
    const [sent, arrived] = [pool.rows, emulator.rows('EVENTS')].map(sortedTexts)
    totals.sent += sent.length
    totals.arrived += arrived.length
    totals.identical += sent.filter((text, index) => text === arrived[index]).length
  }
  return totals
}
