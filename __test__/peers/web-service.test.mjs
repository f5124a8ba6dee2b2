// The files of docs/web-service.md, with the real Express, prom-client and OpenTelemetry.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { runScript } from '../support/child.mjs'
import { incompressible, outage, range, until } from '../support/setup.mjs'
import { snippetOf } from '../support/snippets.mjs'
import { projectOfPage } from './docs-project.mjs'
import { freePort } from './free-port.mjs'
import { isInstalled, loadPeer } from './installed.mjs'
import { checkWithPromtool } from './support.mjs'

const PAGE = 'docs/web-service.md'

const WITH_OPENTELEMETRY = `
import { metrics, trace } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'

const [reader, exporter] = [new (class extends MetricReader {})(), new InMemorySpanExporter()]
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }))
await import('./telemetry.mjs')
process.on('message', async () => {
  const [{ metrics }] = (await reader.collect()).resourceMetrics.scopeMetrics
  process.send({
    values: Object.fromEntries(metrics.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints[0].value])),
    spans: exporter.getFinishedSpans().map(({ name, status, attributes }) => [name, status.code, attributes['snowfeed.attempt']]),
  })
})`

async function serviceProject(t) {
  const project = await projectOfPage(t, PAGE)
  const { cwd, emulator } = project
  async function start(file) {
    const env = { ...project.env, PORT: await freePort(), SPOOL_DIR: join(cwd, 'spool') }
    const running = runScript(t, join(cwd, file), { env })
    const request = (path, options) => fetch(`http://127.0.0.1:${env.PORT}${path}`, options)
    const isReady = () =>
      request('/ready').then(
        ({ ok }) => ok,
        () => false,
      )
    await until(isReady)
    const headers = { 'content-type': 'application/json', connection: 'close' }
    const post = async (row) =>
      (await request('/clicks', { method: 'POST', headers, body: JSON.stringify(row) })).status
    return { ...running, request, isReady, post }
  }
  const ids = () => [...new Set(emulator.rows('CLICKS').map((row) => row.EVENT_ID))].sort()
  return { ...project, start, ids }
}

describe('the web service of the docs', { concurrency: true }, () => {
  const withService = (name, body) =>
    test(name, async (t) => isInstalled(t, 'frameworks') && body(await serviceProject(t), t))

  withService('refuses a bad row, and has sent the others when it exits on SIGTERM', async ({ start, ids }) => {
    const { post, child, exited } = await start('server.mjs')
    assert.deepEqual([await post({ URL: '/' }), await post({ EVENT_ID: 'a' })], [400, 202])
    child.kill('SIGTERM')
    assert.deepEqual([await exited, ids()], [{ code: 0, stdout: '', stderr: '' }, ['a']])
  })

  withService(
    'stays ready in an outage, and loses no row to a crash or a shutdown',
    async ({ start, ids, emulator }) => {
      const recover = outage(emulator)
      for (const [signal, code] of [
        ['SIGKILL', 'SIGKILL'],
        ['SIGTERM', 0],
      ]) {
        const { post, isReady, child, exited } = await start('server.mjs')
        assert.deepEqual([await post({ EVENT_ID: signal }), await isReady()], [202, true])
        child.kill(signal)
        assert.equal((await exited).code, code)
      }
      recover()
      await start('server.mjs')
      await until(() => String(ids()) === 'SIGKILL,SIGTERM')
    },
  )

  withService(
    'is not ready while its spool is full, and is again afterwards',
    async ({ start, emulator, cwd, write }) => {
      write('small.mjs', readFileSync(join(cwd, 'server.mjs'), 'utf8').replace('{ dir:', '{ maxBytes: 2 ** 20, dir:'))
      const recover = outage(emulator)
      const { post, isReady } = await start('small.mjs')
      await until(async () => (await post({ EVENT_ID: 'a', URL: incompressible(50_000) })) === 503)
      assert.equal(await isReady(), false)
      recover()
      await until(isReady)
    },
  )

  withService('runs as a cluster, whose workers all close on SIGTERM', async ({ start, ids }) => {
    const { post, child, exited } = await start('cluster.mjs')
    const sent = range(40).map(String).sort()
    assert.deepEqual(new Set(await Promise.all(sent.map((EVENT_ID) => post({ EVENT_ID })))), new Set([202]))
    child.kill('SIGTERM')
    assert.deepEqual([(await exited).code, ids()], [0, sent])
  })

  withService("serves its metrics with prom-client's", async ({ start }, t) => {
    const { post, request } = await start('metrics.mjs')
    await post({ EVENT_ID: 'a' })
    const text = await (await request('/metrics')).text()
    assert.match(text, /^process_cpu_seconds_total \d.*^snowfeed_rows_appended_total\{[^}]*CLICKS[^}]*\} 1$/ms)
    // promtool dislikes some of prom-client's own names, which is its exit code 3. Text that it cannot parse is 1.
    const verdict = checkWithPromtool(t, text)
    if (verdict) assert.ok([0, 3].includes(verdict.status) && !verdict.output.includes('snowfeed'), verdict.output)
  })

  withService('gives OpenTelemetry its counts, and a span for each attempt', async ({ start, write, emulator }) => {
    write('main.mjs', WITH_OPENTELEMETRY)
    emulator.fault({ status: 503 })
    const { post, child, nextMessage } = await start('main.mjs')
    await post({ EVENT_ID: 'a' })
    let seen
    await until(async () => {
      child.send('collect')
      seen = await nextMessage()
      return seen.values['snowfeed.rows.acknowledged'] === 1 && seen.spans.length === 2
    })
    const [UNSET, ERROR, name] = [0, 2, 'append SHOP.PUBLIC.CLICKS']
    assert.deepEqual(seen.spans, [
      [name, ERROR, 1],
      [name, UNSET, 2],
    ])
  })

  test('has a Kubernetes manifest that agrees with the server', (t) => {
    if (!isInstalled(t, 'frameworks')) return
    const { spec } = loadPeer('frameworks', 'yaml').parse(snippetOf(PAGE, 'kind: StatefulSet'))
    const [{ env, readinessProbe, volumeMounts, lifecycle }] = spec.template.spec.containers
    const [server, { path, port }] = [snippetOf(PAGE, '// server.mjs'), readinessProbe.httpGet]
    for (const text of [`get('${path}'`, `?? ${port}`, `env.${env[0].name}`]) assert.ok(server.includes(text), text)
    assert.ok(env[0].value.startsWith(`${volumeMounts[0].mountPath}/`))
    assert.equal(volumeMounts[0].name, spec.volumeClaimTemplates[0].metadata.name)
    const waits = server
      .slice(server.indexOf('SIGTERM'))
      .match(/\d[\d_]+/g)
      .map((ms) => ms.replace('_', '') / 1000)
    const seconds = waits.reduce((sum, each) => sum + each, Number(lifecycle.preStop.exec.command[1]))
    assert.ok(seconds < spec.template.spec.terminationGracePeriodSeconds)
  })
})
