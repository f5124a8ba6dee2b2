// The route handlers and the configuration of the docs, through a real `next build`.
import assert from 'node:assert/strict'
import { execFile, spawn } from 'node:child_process'
import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { basic, clientOf, KEY, track } from '../collector/support.mjs'
import { emulatedProject } from '../support/cli.mjs'
import { TABLE } from '../support/collect.mjs'
import { copyPackageInto } from '../support/project.mjs'
import { MIB, temporaryDirectory, until } from '../support/setup.mjs'
import { filesOf, snippetOf, writeFiles } from '../support/snippets.mjs'
import { freePort } from './free-port.mjs'
import { PEERS } from './installed.mjs'
import { isolatedTests } from './isolated.mjs'

const NEXT = 'node_modules/next/dist/bin/next'
const PAGE_FILES = filesOf('docs/serverless.md')

/** Builds an app of these files and the docs' configuration, with `buildEnv` as its only settings. */
async function build(cwd, files, buildEnv) {
  // Its bundler follows no link out of the project.
  cpSync(join(PEERS, 'frameworks/node_modules'), join(cwd, 'node_modules'), { recursive: true })
  copyPackageInto(cwd)
  rmSync(join(cwd, 'node_modules/snowfeed/node_modules'))
  writeFiles(cwd, { 'package.json': '{ "private": true }', 'next.config.mjs': PAGE_FILES['next.config.mjs'], ...files })
  const env = { ...process.env, ...buildEnv, NEXT_TELEMETRY_DISABLED: '1', HOME: cwd }
  await promisify(execFile)(process.execPath, [NEXT, 'build'], { cwd, env })
}

async function serve(t, cwd, args, settings) {
  const [HOSTNAME, PORT] = ['127.0.0.1', await freePort()]
  const env = { ...process.env, ...settings, NEXT_TELEMETRY_DISABLED: '1', HOME: cwd, HOSTNAME, PORT }
  const server = spawn(process.execPath, args, { cwd, env })
  t.after(() => server.kill('SIGKILL'))
  let output = ''
  for (const stream of [server.stdout, server.stderr]) {
    stream.on('data', (text) => {
      output += text
    })
  }
  await until(() => /Ready/.test(output) || server.exitCode !== null)
  assert.equal(server.exitCode, null, output)
  return { origin: `http://${HOSTNAME}:${PORT}`, output: () => output }
}

await isolatedTests(import.meta.url, 'frameworks', {
  async 'a Next.js app builds with no credentials, and its standalone output recovers from a refused sign-in'(t) {
    const { emulator, cwd } = await emulatedProject(t)
    const config = PAGE_FILES['next.config.mjs'].replace('{', "{ output: 'standalone',")
    await build(cwd, { ...PAGE_FILES, 'next.config.mjs': config })
    // Only what the build traced is deployed.
    const deployed = temporaryDirectory(t)
    cpSync(join(cwd, '.next/standalone'), deployed, { recursive: true, verbatimSymlinks: true })
    rmSync(join(cwd, 'node_modules'), { recursive: true })
    const { origin, output } = await serve(t, deployed, ['server.js'], { SNOWFLAKE_PROFILE: join(cwd, 'profile.json') })
    const post = async (row) => (await fetch(`${origin}/clicks`, { method: 'POST', body: JSON.stringify(row) })).status

    const accept = emulator.fault({ on: 'all', status: 401, times: Infinity })
    assert.equal(await post({ EVENT_ID: 'refused' }), 503, output())
    accept()
    assert.deepEqual([await post({ EVENT_ID: 'a' }), await post({ URL: '/' })], [204, 400], output())
    assert.deepEqual(emulator.rows('CLICKS'), [{ EVENT_ID: 'a' }])
  },

  async 'a Next.js route handler collects events'(t) {
    const { emulator, cwd } = await emulatedProject(t)
    const settings = { SNOWFLAKE_PROFILE: join(cwd, 'profile.json'), WEB_WRITE_KEY: KEY }
    await build(
      cwd,
      { 'app/events/[...path]/route.js': snippetOf('docs/clickstream.md', 'export const POST') },
      settings,
    )
    const { origin, output } = await serve(t, cwd, [NEXT, 'start', '--hostname', '127.0.0.1'], settings)
    const { url, post, request } = clientOf(`${origin}/events`)

    const event = `{"writeKey":"${KEY}","messageId":"1","userId":"u","event":"E","properties":{"n":12345678901234567890}}`
    assert.equal((await post('/v1/t', event, { origin })).status, 200, output())
    const batch = gzipSync(JSON.stringify({ batch: [track('2')] }))
    assert.equal((await post('/v1/batch', batch, { ...basic(KEY), 'content-encoding': 'gzip' })).status, 200)
    assert.equal((await post('/v1/batch', new Blob([' '.repeat(2 * MIB)]).stream())).status, 413)
    assert.equal((await post('/v1/t', event, { origin: 'https://other.example.com' })).status, 403)
    const { apiHost, protocol } = (await request(`/v1/projects/${KEY}/settings`)).body.integrations['Segment.io']
    assert.equal(`${protocol}://${apiHost}`, `${url}/v1`)

    assert.deepEqual(
      emulator.rows(TABLE).map(({ ID, CONTEXT }) => [ID, CONTEXT?.ip]),
      [
        ['1', '127.0.0.1'],
        ['2', undefined],
      ],
    )
    assert.match(emulator.rows(TABLE, { raw: true })[0], /12345678901234567890/)
    assert.doesNotMatch(output(), /error/i)
  },
})
