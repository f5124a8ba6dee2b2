import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { gzipSync } from 'node:zlib'
import { basic, countsOf, KEY, nested, SHOP, serve, startPost, track } from '../collector/support.mjs'
import { assertStops, collectProject, idsIn, TABLE } from '../support/collect.mjs'
import { incompressible, MIB, outage, range, until } from '../support/setup.mjs'
import { noSmallDisk, onSmallDisk } from '../support/small-disk.mjs'

const SHORT_TIMERS = fileURLToPath(new URL('../support/programs/short-timers.cjs', import.meta.url))
const statusOf = async ({ request }, path) => (await request(path)).status

/** A request whose headers the collector has read, and whose body is yet to come. */
async function beginPost(t, url, body) {
  const post = startPost(t, url, { 'content-length': body.length, expect: '100-continue' })
  await until(() => post.received.text.includes('100 Continue'))
  return post
}

/** Posts large events until one is refused, and gives the ids that got a 200. */
async function fillUp({ batch }) {
  const accepted = []
  for (const id of range(1000).map(String)) {
    const { status } = await batch([track(id, { properties: { pad: incompressible(100_000) } })])
    if (status === 503) return accepted
    assert.equal(status, 200)
    accepted.push(id)
  }
  assert.fail('No event was refused')
}

test('it listens on loopback, stores events, and serves its health, readiness and metrics', async (t) => {
  const { emulator, start, cwd } = await collectProject(t, [
    '--allow-origin',
    `${SHOP},https://b.test`,
    '--trust-proxy',
    '1',
  ])
  const collector = await start(['--write-key', `shop=${KEY}`, '--write-key', 'api=a=b=='])
  assert.match(collector.url, /^http:\/\/127\.0\.0\.1:/)
  await collector.post('/v1/t', track('1'), { ...basic(KEY), origin: SHOP, 'x-forwarded-for': '10.0.0.1, 203.0.113.9' })
  await collector.post('/v1/track', track('2'), basic('a=b=='))

  assert.deepEqual((await collector.request('/health')).body, { ok: true, problems: [] })
  assert.deepEqual((await collector.request('/ready?probe')).body, { ready: true })
  const { body: metrics } = await collector.request('/metrics')
  assert.deepEqual(countsOf('shop', metrics), { accepted: 1, rejected: 0, dropped: 0, retry: 0 })
  assert.match(metrics, /^snowfeed_rows_appended_total\{client="collect".*SEGMENT_EVENTS"\} 2$/m)
  await assertStops(collector)
  assert.deepEqual(
    emulator
      .rows(TABLE)
      .map(({ SOURCE, CONTEXT }) => [SOURCE, CONTEXT?.ip])
      .sort(),
    [
      ['api', undefined],
      ['shop', '203.0.113.9'],
    ],
  )
  assert.ok(existsSync(join(cwd, 'snowfeed-spool')))
})

test('wrong usage is named, and no key is shown', async (t) => {
  const { run } = await collectProject(t)
  const busyPort = new URL(await serve(t, () => {})).port
  const cases = [
    [[], 2, /--write-key SOURCE=KEY or in SNOWFEED_WRITE_KEYS/],
    ...['hunter2', 'hunter2==', '=hunter2'].map((key) => [['--write-key', key], 2, /as SOURCE=KEY/]),
    [['--write-key', 'a=hunter2,a=hunter3'], 2, /two write keys/],
    [['--write-key', 'a=hunter2:'], 2, /"a" must be 1 to 255/],
    [['--write-key', 'a=hunter2', '--allow-origin', 'shop.example.com'], 2, /like https:/],
    [['--write-key', 'a=hunter2', '--trust-proxy', 'yes'], 2, /whole number/],
    [['--write-key', 'a=hunter2', '--port', busyPort], 1, /is in use/],
    [['--write-key', 'a=hunter2', '--profile', 'missing.json'], 1, /missing\.json/],
  ]
  for (const [flags, expected, message] of cases) {
    const { code, stderr } = await run(['collect', ...flags])
    assert.equal(code, expected, stderr)
    assert.match(stderr, message)
    assert.doesNotMatch(stderr, /hunter/)
  }
})

test('with a refused sign-in it says so, stays ready, and keeps the events', async (t) => {
  const { emulator, start } = await collectProject(t)
  const endRefusals = emulator.fault({ on: 'all', status: 401, body: { code: '390144' }, times: Infinity })
  const collector = await start()
  await until(() => /Events will wait in the spool/.test(collector.output.stderr))
  assert.equal((await collector.batch([track('1')])).status, 200)
  const { status, body } = await collector.request('/health')
  assert.deepEqual([status, body.ok, Object.keys(body.problems[0])], [200, false, ['errorCode', 'since']])
  assert.equal(await statusOf(collector, '/ready'), 200)
  endRefusals()
  await until(() => idsIn(emulator).length === 1)
})

test('with a full spool it is not ready, until Snowflake is back', async (t) => {
  const { emulator, start } = await collectProject(t, ['--spool-mib', '4'])
  const [collector, endOutage] = [await start(), outage(emulator)]
  const accepted = await fillUp(collector)
  assert.deepEqual([await statusOf(collector, '/ready'), await statusOf(collector, '/health')], [503, 200])
  endOutage()
  await until(async () => (await statusOf(collector, '/ready')) === 200)
  await assertStops(collector)
  assert.deepEqual(idsIn(emulator).sort(), accepted.sort())
})

test('with a full disk it is not ready, and takes events again once Snowflake is back', {
  skip: noSmallDisk,
}, async (t) => {
  const { emulator, start, cwd } = await collectProject(t, ['--spool', 'disk'])
  mkdirSync(join(cwd, 'disk'))
  const [collector, endOutage] = [await start([], { through: onSmallDisk(join(cwd, 'disk')) }), outage(emulator)]
  const accepted = await fillUp(collector)
  assert.equal(await statusOf(collector, '/ready'), 503)
  endOutage()
  await until(async () => (await collector.batch([track('after')])).status === 200)
  assert.equal(await statusOf(collector, '/ready'), 200)
  await assertStops(collector)
  assert.deepEqual(idsIn(emulator).sort(), [...accepted, 'after'].sort())
})

test('on SIGTERM it finishes the request under way, sends everything and exits with 0', async (t) => {
  const { emulator, start } = await collectProject(t, ['--drain-timeout', '1000'])
  const [collector, endOutage] = [await start(), outage(emulator)]
  await collector.batch([track('before')])
  const body = JSON.stringify(track('during'))
  const silent = connect(new URL(collector.url).port, '127.0.0.1').resume()
  const pending = await beginPost(t, collector.url, body)

  const stopped = assertStops(collector)
  await collector.printed(/Stopping/)
  await until(() => silent.closed)
  pending.socket.write(body)
  await pending.closed
  assert.match(pending.received.text, /HTTP\/1.1 200/)
  endOutage()
  assert.doesNotMatch(await stopped, /stay in/)
  assert.deepEqual(idsIn(emulator).sort(), ['before', 'during'])
})

test('a drain outlasts neither a stalled sender nor an outage, and the next start sends what was left', async (t) => {
  const { emulator, start } = await collectProject(t, ['--drain-timeout', '0.2'])
  const [collector, endOutage] = [await start(), outage(emulator)]
  await collector.batch([track('1')])
  const { closed } = await beginPost(t, collector.url, '{}')
  assert.match(await assertStops(collector), /stay in snowfeed-spool/)
  await closed
  assert.deepEqual(idsIn(emulator), [])

  endOutage()
  await start()
  await until(() => idsIn(emulator).length > 0)
})

test('two collectors share a spool, and the survivor sends what a killed one left', async (t) => {
  const { emulator, start } = await collectProject(t)
  const endOutage = outage(emulator)
  const [killed, survivor] = [await start(), await start()]
  await killed.batch([track('killed')])
  await survivor.batch([track('survivor')])
  await killed.stop('SIGKILL')
  endOutage()
  await until(() => new Set(idsIn(emulator)).size === 2)
})

describe('a slow sender', { concurrency: true }, () => {
  test('gets a 408 and is cut off, however steadily its body trickles', async (t) => {
    const { start } = await collectProject(t)
    const collector = await start([], { env: { NODE_OPTIONS: `--require ${JSON.stringify(SHORT_TIMERS)}` } })
    const { socket, received, closed } = startPost(t, collector.url, { 'content-length': 100_000 })
    const trickle = setInterval(() => socket.write(' '), 20)
    await closed.finally(() => clearInterval(trickle))
    assert.match(received.text, /^HTTP\/1.1 408.*within 30 s/s)
  })

  test('is cut off if its headers never end', async (t) => {
    const { url } = await (await collectProject(t)).start()
    const socket = connect(new URL(url).port, '127.0.0.1')
    socket.write('POST /v1/track HTTP/1.1\r\n')
    assert.match((await socket.toArray()).join(''), /^HTTP\/1.1 408/)
  })
})

test('bodies past the limits leave its memory flat', {
  skip: process.platform !== 'linux' && 'needs /proc',
}, async (t) => {
  const collector = await (await collectProject(t)).start()
  const peakMib = () => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${collector.pid}/status`, 'utf8'))[1] / 1024
  const bomb = Buffer.concat(Array(90).fill(gzipSync(Buffer.alloc(10 * MIB))))
  const attacks = [
    [bomb, 413],
    [Buffer.alloc(16 * MIB), 413],
    ['['.repeat(MIB), 400],
    [`{"batch":[${nested(150_000)}]}`, 400],
    [`{"batch":[${'{},'.repeat(340_000)}{}]}`, 413],
    [JSON.stringify({ batch: range(2500).map((id) => track(id)), context: { pad: 'x'.repeat(800_000) } }), 413],
  ]
  await collector.batch([track('1')])
  const before = peakMib()
  for (const [body, expected] of attacks) {
    const answers = await Promise.all(range(16).map(() => collector.post('/v1/batch', body)))
    assert.deepEqual(new Set(answers.map(({ status }) => status)), new Set([expected]))
  }
  t.diagnostic(`The peak grew by ${Math.round(peakMib() - before)} MiB.`)
  assert.ok(peakMib() - before < 150)
})

test('it serves the browser library that is installed in its folder, and no other file', async (t) => {
  const { start, cwd } = await collectProject(t)
  const script = `/analytics.js/v1/${KEY}/analytics.min.js`
  assert.match((await (await start()).request(script)).body, /Install @segment\/analytics-next/)

  const folder = join(cwd, 'node_modules/@segment/analytics-next')
  mkdirSync(join(folder, 'dist/umd'), { recursive: true })
  const files = { 'package.json': '{}', 'dist/umd/standalone.js': 'main()', 'dist/umd/part.bundle.0a.js': 'part()' }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  const collector = await start()
  assert.match((await collector.request(script)).body, /main\(\)$/)
  assert.equal((await collector.request('/analytics-next/bundles/part.bundle.0a.js')).body, 'part()')
  assert.equal(await statusOf(collector, '/analytics-next/bundles/..%2F..%2Fpackage.json'), 404)
})

test('the kit of --template segment deploys, validates, and takes every column that the collector fills', async (t) => {
  const { emulator, start, run, cwd } = await collectProject(t)
  const { stdout } = await run(['init', '--template', 'segment', '--dir', 'kit', '--url', emulator.url])
  assert.ok(stdout.includes(`npx snowfeed collect --table ${TABLE} `), stdout)
  assert.match(readFileSync(join(cwd, 'kit/.gitignore'), 'utf8'), /snowfeed-spool/)
  for (const command of ['deploy', 'validate']) {
    const { code, stdout, stderr } = await run([command, '--profile', '../profile.json'], { cwd: join(cwd, 'kit') })
    assert.equal(code, 0, stdout + stderr)
  }
  const collector = await start()
  const ids = { anonymousId: 'a', groupId: 'g', previousId: 'p', name: 'n' }
  await collector.post(
    '/v1/t',
    track('1', { ...ids, properties: {}, traits: {}, timestamp: new Date(), sentAt: new Date() }),
  )
  await assertStops(collector)
  assert.deepEqual([Object.keys(emulator.rows(TABLE).at(-1)).length, emulator.rejectedRows(TABLE)], [16, []])
})
