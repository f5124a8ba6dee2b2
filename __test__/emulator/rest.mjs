// A bare REST client that shares no code with snowfeed's own.
import assert from 'node:assert/strict'
import { createHash, createPublicKey, sign } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import { text } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'
import { startEmulator } from 'snowfeed/emulator'
import '../support/emulator-keys.mjs'

export const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer'
export const TOKEN_TYPE = 'x-snowflake-authorization-token-type'

const SCHEMA = 'databases/DB/schemas/PUBLIC'
export const tablePath = (table) => `/v2/streaming/data/${SCHEMA}/tables/${encodeURIComponent(table)}/rows`
export const elasticPath = (pipe) =>
  `/v2/streaming/data/${SCHEMA}/pipes/${encodeURIComponent(pipe)}/channels/ELASTIC/rows`
const channelPath = (name) => `${SCHEMA}/pipes/EVENTS-STREAMING/channels/${encodeURIComponent(name)}`
export const namedPath = (name, query) => `/v2/streaming/data/${channelPath(name)}/rows?${new URLSearchParams(query)}`
export const ndjson = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

export async function start(t, options) {
  const emulator = await startEmulator(options)
  t.after(() => emulator.close())
  return emulator
}

export async function until(condition) {
  const deadline = performance.now() + 10_000
  while (!(await condition())) {
    assert.ok(performance.now() < deadline, `timed out waiting for ${condition}`)
    await delay(1)
  }
}

/** Sends one request on a connection of its own. A header set to undefined is left out. */
export async function send(emulator, method, path, { headers, body } = {}) {
  const entries = Object.entries({ accept: 'application/json', ...headers })
  const request = (emulator.caFile ? https : http).request(emulator.url, {
    method,
    path,
    headers: Object.fromEntries(entries.filter(([, value]) => value !== undefined)),
    ca: emulator.caFile && readFileSync(emulator.caFile),
    agent: false,
  })
  const [response] = await once(request.end(body), 'response')
  return { status: response.statusCode, headers: response.headers, text: await text(response) }
}

export function assertRefused(reply, status, code, messagePattern = /./) {
  const body = JSON.parse(reply.text)
  assert.deepEqual({ status: reply.status, code: body.code }, { status, code })
  assert.match(body.message, messagePattern)
}

export function keyPairJwt({ account, user, private_key }, { claims, alg = 'RS256', signingKey = private_key } = {}) {
  const spki = createPublicKey(private_key).export({ type: 'spki', format: 'der' })
  const sub = `${account}.${user}`
  const iss = `${sub}.SHA256:${createHash('sha256').update(spki).digest('base64')}`
  const iat = Math.floor(Date.now() / 1000)
  const signedPart = [{ alg }, { sub, iss, iat, exp: iat + 3600, ...claims }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.')
  return `${signedPart}.${sign('sha256', Buffer.from(signedPart), signingKey).toString('base64url')}`
}

export const bearer = (token, type) => ({ authorization: `Bearer ${token}`, [TOKEN_TYPE]: type })

export function exchange(emulator, headers, form) {
  return send(emulator, 'POST', '/oauth/token', {
    headers: { 'content-type': 'application/x-www-form-urlencoded', ...headers },
    body: String(new URLSearchParams(form)),
  })
}

/** Does the handshake, and gives the calls of the ingest host. */
export async function connect(emulator) {
  const keyPair = bearer(keyPairJwt(emulator.properties), 'KEYPAIR_JWT')
  const hostname = await send(emulator, 'GET', '/v2/streaming/hostname', { headers: keyPair })
  const token = await exchange(emulator, keyPair, { grant_type: JWT_BEARER, scope: hostname.text })
  assert.equal(token.status, 200)
  const scoped = bearer(token.text, 'OAUTH')
  const ingestHost = hostname.text.includes(':')
    ? { ...emulator, url: emulator.url.replace(/[^/]+$/, hostname.text) }
    : emulator
  const callChannel = (method, name, options = {}) => {
    const body = JSON.stringify(options)
    // Node frames no body on a DELETE unless it is told the length.
    const headers = { ...scoped, 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) }
    return send(ingestHost, method, `/v2/streaming/${channelPath(name)}`, { headers, body })
  }
  const callPipe = (pipe, verb, body, headers) =>
    send(ingestHost, 'POST', `/v2/streaming/${SCHEMA}/pipes/${encodeURIComponent(pipe)}:${verb}`, {
      headers: { ...scoped, 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
    })
  return {
    token: token.text,
    hostname: hostname.text,
    open: (name, options) => callChannel('PUT', name, options),
    drop: (name, options) => callChannel('DELETE', name, options),
    append: (body, { path = tablePath('EVENTS'), headers } = {}) =>
      send(ingestHost, 'POST', path, {
        headers: { ...scoped, 'content-type': 'application/x-ndjson', ...headers },
        body,
      }),
    status: (pipe, names = ['ELASTIC'], headers = {}) =>
      callPipe(pipe, 'bulk-channel-status', { channel_names: names }, headers),
    pipeInfo: (pipe, headers) => callPipe(pipe, 'pipe-info', {}, headers),
  }
}
