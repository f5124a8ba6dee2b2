// A connection that runs as the given user. It calls each method that its parent names, and answers with the outcome.
import { connect, metricsText } from 'snowfeed'

// This loads the addon, which the user may not be allowed to read.
metricsText()
process.setgid(Number(process.argv[2]))
process.setuid(Number(process.argv[2]))
const connection = connect(JSON.parse(process.env.CLIENT_OPTIONS))

process.on('message', async (method) => {
  const error = await connection[method]().catch((error) => error)
  process.send(error?.message ?? 'done')
})
process.send('started')
