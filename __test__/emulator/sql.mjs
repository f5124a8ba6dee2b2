// A bare SQL API client that shares no code with the command's.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { request } from 'node:http'
import { setTimeout as delay } from 'node:timers/promises'
import { gunzipSync } from 'node:zlib'

export function sqlApi({ url, properties }, token = properties.personal_access_token) {
  async function call(path, query, statement, role) {
    // The tests of kits send thousands of statements, and `fetch` takes several times the CPU.
    const sent = request(`${url}/api/v2/statements${path}?${new URLSearchParams(query)}`, {
      method: statement ? 'POST' : 'GET',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        accept: 'application/json',
        'user-agent': 'node',
      },
    })
    const [response] = await once(sent.end(statement && JSON.stringify({ statement, role })), 'response')
    const bytes = Buffer.concat(await response.toArray())
    const encoding = response.headers['content-encoding'] ?? null
    return { status: response.statusCode, encoding, body: JSON.parse(encoding === 'gzip' ? gunzipSync(bytes) : bytes) }
  }
  const post = (statement, query, role) => call('', query, statement, role)
  const get = (handle, query) => call(`/${handle}`, query)
  return { post, get, run: statementRunner({ post, get }) }
}

/** Gives a function that runs each statement, which must succeed, and gives the rows of the last. */
export function statementRunner({ post, get }) {
  async function rowsOf(statement) {
    let answer = await post(statement)
    for (let waitMs = 1; answer.status === 202; waitMs = Math.min(2 * waitMs, 1000)) {
      await delay(waitMs)
      answer = await get(answer.body.statementHandle)
    }
    assert.equal(answer.status, 200, `${statement}: ${answer.body.message}`)
    const { data, resultSetMetaData, statementHandle } = answer.body
    for (let partition = 1; partition < resultSetMetaData.partitionInfo.length; partition++) {
      data.push(...(await get(statementHandle, { partition })).body.data)
    }
    return data.map((values) => Object.fromEntries(resultSetMetaData.rowType.map(({ name }, at) => [name, values[at]])))
  }

  return async (...statements) => {
    let rows
    for (const statement of statements) rows = await rowsOf(statement)
    return rows
  }
}
