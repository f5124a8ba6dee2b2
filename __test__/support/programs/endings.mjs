// The ways in which a program can end. The first argument picks one.
import { createTableClient, setLogger } from 'snowfeed'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()

function appendRows() {
  for (let id = 0; id < 500; id++) channel.appendRow({ id })
}

const endings = {
  unused() {},
  async idle() {
    setLogger(() => {})
    channel.setSuccessHandler(() => {})
    await channel.appendRowWithWait({ id: 0 }, 0)
    await channel.waitForFlush(3_600_000)
    await channel.getChannelStatus()
  },
  async closed() {
    appendRows()
    await client.close({ timeoutMs: 3_600_000 })
  },
  async closeThenExit() {
    appendRows()
    await client.close()
    process.exit(0)
  },
  pending: appendRows,
  exitMidAppend() {
    appendRows()
    channel.initiateFlush()
    process.exit(7)
  },
  async closeTimesOut() {
    const appends = [0, 1, 2].map((id) => channel.appendRowWithWait({ id }))
    const results = await Promise.allSettled([client.close({ timeoutMs: 300 }), ...appends])
    console.log(JSON.stringify(results.map((result) => result.reason?.errorCode)))
  },
  loggerReset() {
    setLogger(() => {})
    setLogger(null)
    appendRows()
  },
}
await endings[process.argv[2]]()
