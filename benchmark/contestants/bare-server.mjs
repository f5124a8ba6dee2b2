// The least that a collector could do: it parses the JSON, stores nothing, and answers.
import { createServer } from 'node:http'

const ANSWER = '{"success":true}'

const server = createServer((request, response) => {
  const chunks = []
  request.on('data', (chunk) => chunks.push(chunk))
  request.on('end', () => {
    JSON.parse(Buffer.concat(chunks).toString())
    response.writeHead(200, { 'content-type': 'application/json', 'content-length': ANSWER.length }).end(ANSWER)
  })
})
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () =>
  console.log(`http://127.0.0.1:${server.address().port}`),
)
process.on('SIGTERM', () => process.exit())
