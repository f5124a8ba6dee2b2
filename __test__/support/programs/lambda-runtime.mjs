// Calls the example's handler once for each message, as the platform would.
import { handler } from '../../../examples/lambda/handler.mjs'

process.on('message', ({ event, remainingMs }) => {
  handler(event, { getRemainingTimeInMillis: () => remainingMs }).then(
    (result) => process.send(result),
    (error) => process.send({ error: error.errorCode ?? error.message }),
  )
})
