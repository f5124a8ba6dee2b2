// What a careful programmer would write with Node alone. It has no sign-in, retries or memory limit to pay for.
import { readFileSync } from 'node:fs'
import * as http from 'node:http'
import * as https from 'node:https'
import { gzip } from 'node:zlib'

const BATCH_LENGTH = 1_000_000
const TIMER_MS = 20
// With the default of 16 KB, one batch would come back to the event loop for each piece of its output.
const GZIP_OPTIONS = { level: 1, chunkSize: 512 * 1024 }
const PATH = '/v2/streaming/data/databases/DB/schemas/PUBLIC/tables/EVENTS/rows'

/** `send(text, settle)` compresses and posts one batch. */
function sender({ url, caFile, token = 'x' }) {
  const { Agent, request } = caFile ? https : http
  const agent = new Agent({ keepAlive: true, ca: caFile && readFileSync(caFile) })
  const headers = {
    accept: 'application/json',
    authorization: `Bearer ${token}`,
    'x-snowflake-authorization-token-type': 'OAUTH',
    'content-type': 'application/x-ndjson',
    'content-encoding': 'gzip',
  }

  function post(body, settle) {
    const onResponse = (response) => {
      const failure = response.statusCode === 200 ? undefined : new Error(`HTTP ${response.statusCode}`)
      response.resume().on('end', () => settle(failure))
    }
    request(url + PATH, { method: 'POST', agent, headers }, onResponse)
      .on('error', settle)
      .end(body)
  }

  return {
    send: (text, settle) => gzip(text, GZIP_OPTIONS, (error, body) => (error ? settle(error) : post(body, settle))),
    close: () => agent.destroy(),
  }
}

/** For a web server: no promises, and one request for each 20 ms in which there were rows. */
export function connectForServer(server) {
  const { send } = sender(server)
  let [text, pendingRequests, onIdle] = ['', 0, undefined]

  function settle(error) {
    if (error) throw error
    if (--pendingRequests === 0) onIdle?.()
  }

  function flush() {
    send(text, settle)
    text = ''
  }

  function append(row) {
    if (text === '') {
      pendingRequests++
      setTimeout(flush, TIMER_MS)
    }
    text += `${JSON.stringify(row)}\n`
  }

  const waitForFlush = () =>
    new Promise((resolve) => {
      onIdle = resolve
      if (pendingRequests === 0) resolve()
    })
  return { append, waitForFlush }
}

export function connect(server) {
  const { send, close } = sender(server)
  let text = ''
  let resolvers = []
  let isFlushScheduled = false

  function flush() {
    if (resolvers.length === 0) return
    const batch = resolvers
    const settle = (error) => {
      const outcome = error && Promise.reject(error)
      for (const resolve of batch) resolve(outcome)
    }
    send(text, settle)
    text = ''
    resolvers = []
  }

  function flushAtEndOfTurn() {
    isFlushScheduled = false
    flush()
  }

  const enlist = (resolve) => resolvers.push(resolve)

  function append(row) {
    text += `${JSON.stringify(row)}\n`
    const acknowledged = new Promise(enlist)
    if (text.length >= BATCH_LENGTH) flush()
    else if (!isFlushScheduled) {
      isFlushScheduled = true
      setImmediate(flushAtEndOfTurn)
    }
    return acknowledged
  }

  return { append, flush, close }
}
