// The collector under web frameworks. The recipes are those of the docs.
import assert from 'node:assert/strict'
import { symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { gzipSync } from 'node:zlib'
import { basic, clientOf, KEY, SHOP, serve, startCollector, track } from '../collector/support.mjs'
import { range, temporaryDirectory } from '../support/setup.mjs'
import { snippetOf } from '../support/snippets.mjs'
import { isInstalled, loadPeer, PEERS } from './installed.mjs'

const BIG = '12345678901234567890'
const load = (name) => loadPeer('frameworks', name)

async function appOfDocs(t, name, collector) {
  const dir = temporaryDirectory(t)
  symlinkSync(join(PEERS, 'frameworks/node_modules'), join(dir, 'node_modules'))
  writeFileSync(join(dir, 'app.mjs'), snippetOf('docs/clickstream.md', `from '${name}'`))
  globalThis.collector = collector
  return (await import(pathToFileURL(join(dir, 'app.mjs')))).app
}

async function listenWithFastify(t, app) {
  t.after(() => app.close())
  return app.listen({ port: 0, host: '127.0.0.1' })
}

function expressBehind(parsers) {
  return (t, collector) => {
    const express = load('express')
    return serve(t, express().use(parsers(express)).use('/events', collector.handle))
  }
}

/** Each starts a server with the collector under /events. `lacks` names what its parser takes away. */
const SERVERS = {
  'Express, as in the docs': { start: async (t, collector) => serve(t, await appOfDocs(t, 'express', collector)) },
  'Express after express.json()': { start: expressBehind((express) => express.json()), lacks: ['digits', 'large'] },
  'Express after its JSON, text and form parsers': {
    start: expressBehind((express) => [express.json({ limit: '1mb' }), express.text(), express.urlencoded()]),
    lacks: ['digits'],
  },
  'Express after express.raw()': { start: expressBehind((express) => express.raw({ type: '*/*', limit: '1mb' })) },
  'Express after a parser that keeps rawBody': {
    start: expressBehind((express) =>
      express.json({ limit: '1mb', verify: (request, _, rawBody) => Object.assign(request, { rawBody }) }),
    ),
  },
  'Fastify, as in the docs': {
    start: async (t, collector) => listenWithFastify(t, await appOfDocs(t, 'fastify', collector)),
  },
  'Fastify after its parsers': {
    start: (t, collector) =>
      listenWithFastify(
        t,
        load('fastify')().all('/events/*', ({ raw, body }, reply) =>
          collector.handle(Object.assign(raw, { body }), reply.hijack().raw),
        ),
      ),
    lacks: ['digits', 'gzip'],
  },
  'Fastify with its parsers removed': {
    start(t, collector) {
      const app = load('fastify')()
      app.removeAllContentTypeParsers()
      app.addContentTypeParser('*', (_request, _payload, done) => done(null))
      return listenWithFastify(
        t,
        app.all('/events/*', (request, reply) => collector.handle(request.raw, reply.hijack().raw)),
      )
    },
  },
}

for (const [name, { start, lacks = [] }] of Object.entries(SERVERS)) {
  test(name, async (t) => {
    if (!isInstalled(t, 'frameworks')) return
    const { collector, ids, emulator } = await startCollector(t, { options: { allowedOrigins: [SHOP] } })
    const { url, post, request } = clientOf(`${await start(t, collector)}/events`)
    const json = { ...basic(KEY), 'content-type': 'application/json' }
    const withNumber = (id) => JSON.stringify(track(id, { properties: { n: 0 } })).replace('"n":0', `"n":${BIG}`)
    const large = range(100).map((id) => track(`large ${id}`, { properties: { pad: 'x'.repeat(4000) } }))
    const statusFor = (ability) => (lacks.includes(ability) ? { gzip: 400, large: 413 }[ability] : 200)
    t.mock.method(console, 'error', () => {})

    assert.equal((await post('/v1/track', withNumber('json'), json)).status, 200)
    const text = await post('/v1/t', withNumber('text'), { ...basic(KEY), 'content-type': 'text/plain', origin: SHOP })
    assert.deepEqual([text.status, text.headers['access-control-allow-origin']], [200, SHOP])
    const gzipped = await post('/v1/track', gzipSync(JSON.stringify(track('gzip'))), {
      ...json,
      'content-encoding': 'gzip',
    })
    assert.equal(gzipped.status, statusFor('gzip'))
    assert.equal((await post('/v1/batch', { batch: large }, json)).status, statusFor('large'))
    const { body } = await post('/v1/batch', { batch: [{}, track('good')] }, json)
    assert.deepEqual(
      body.rejected.map(({ index }) => index),
      [0],
    )
    assert.equal((await request('/v1/t', { method: 'OPTIONS', headers: { origin: SHOP } })).status, 204)
    const settings = await request(`/v1/projects/${KEY}/settings`)
    assert.equal(`http://${settings.body.integrations['Segment.io'].apiHost}`, `${url}/v1`)

    assert.equal(ids().length, 3 + (lacks.includes('gzip') ? 0 : 1) + (lacks.includes('large') ? 0 : 100))
    const [fromJson, fromText] = emulator.rows('EVENTS', { raw: true }).map((row) => row.includes(BIG))
    assert.deepEqual([fromJson, fromText], [!lacks.includes('digits'), true])
  })
}

test('Hono passes a request to fetch', async (t) => {
  if (!isInstalled(t, 'libraries')) return
  const { collector, ids } = await startCollector(t)
  const app = new (loadPeer('libraries', 'hono').Hono)().all('/events/*', (context) => collector.fetch(context.req.raw))
  assert.deepEqual(
    [(await clientOf('http://localhost/events', app.fetch).batch([track('1')])).status, ids()],
    [200, ['1']],
  )
})
