// The ways in which a program with a Named channel can end. The first argument picks one.
import { createTableClient } from 'snowfeed'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const { channel } = await client.openChannel({ name: 'ORDERS' })

function appendRows() {
  for (let id = 0; id < 500; id++) channel.appendRow({ id }, String(id))
}

const endings = {
  unused() {},
  async idle() {
    await channel.appendRowWithWait({ id: 0 }, '0')
    await channel.waitForCommit((token) => token === '0', 3_600_000)
    await channel.getChannelStatus()
  },
  async closeThenExit() {
    appendRows()
    await client.close()
    process.exit(0)
  },
  pending: appendRows,
  async closeTimesOut() {
    const appends = [0, 1, 2].map((id) => channel.appendRowWithWait({ id }, String(id)))
    const results = await Promise.allSettled([client.close({ timeoutMs: 300 }), ...appends])
    console.log(JSON.stringify(results.map((result) => result.reason?.httpStatusCode)))
  },
}
await endings[process.argv[2]]()
