import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

/** A result of the SQL API whose rows are these objects, for a fault to answer with. */
export function resultOf(rows) {
  const names = [...new Set(rows.flatMap(Object.keys))]
  return {
    resultSetMetaData: { rowType: names.map((name) => ({ name })), partitionInfo: [{}] },
    data: rows.map((row) => names.map((name) => row[name] ?? null)),
  }
}

/** Lets `skipped` requests of the SQL API through, and strikes the next one. */
export function strikeStatement(emulator, skipped, fault) {
  let seen = 0
  emulator.fault({ on: 'sql', when: ({ method }) => method === 'POST' && seen++ === skipped, ...fault })
}

/** A SQL API that keeps each request's body, which the emulator does not. It answers SHOW with `shown`. */
export async function startRecordingSqlApi(t, shown) {
  const bodies = []
  const server = createServer(async (request, response) => {
    const body = await json(request)
    bodies.push(body)
    response.end(JSON.stringify(resultOf(body.statement.startsWith('SHOW') ? shown : [])))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const url = `http://127.0.0.1:${server.address().port}`
  return {
    bodies,
    properties: { url, account: 'A', user: 'U', authorization_type: 'PAT', personal_access_token: 'none' },
  }
}
