// Calls a handler once for each message, as the platform would. It is the example's, unless the argument names a module.
import { pathToFileURL } from 'node:url'

const loading = import(process.argv[2] ? pathToFileURL(process.argv[2]) : '../../../examples/lambda/handler.mjs')

process.on('message', async ({ event, remainingMs }) => {
  const { handler } = await loading
  handler(event, { getRemainingTimeInMillis: () => remainingMs }).then(
    (result) => process.send(result ?? {}),
    (error) => process.send({ error: error.errorCode ?? error.message }),
  )
})
