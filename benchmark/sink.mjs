// A Snowpipe Streaming server that does as little as it can: it drops each body and answers after the round trip.
// It runs as a child process, and tells its parent its URL.
import { createServer } from 'node:http'

const roundTripMs = Number(process.argv[2])
const ANSWERS = { '/v2/streaming/hostname': '127.0.0.1', '/oauth/token': 'benchmark-token' }

const server = createServer((request, response) => {
  const answer = ANSWERS[request.url.split('?')[0]] ?? '{"message":"OK"}'
  request.resume().on('end', () => setTimeout(() => response.end(answer), roundTripMs))
})
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`))
process.on('disconnect', () => process.exit())
