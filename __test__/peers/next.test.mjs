// The route handler and the configuration of the docs, through a real `next build` and `next start`.
import assert from 'node:assert/strict'
import { execFile, spawn } from 'node:child_process'
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { basic, clientOf, KEY, track } from '../collector/support.mjs'
import { emulatedProject } from '../support/cli.mjs'
import { TABLE } from '../support/collect.mjs'
import { copyPackageInto } from '../support/project.mjs'
import { MIB, until } from '../support/setup.mjs'
import { snippetOf } from '../support/snippets.mjs'
import { PEERS } from './installed.mjs'
import { isolatedTests } from './isolated.mjs'

const NEXT = 'node_modules/next/dist/bin/next'
const FILES = {
  'package.json': '{ "private": true }',
  'next.config.mjs': snippetOf('docs/deploying.md', 'serverExternalPackages'),
  'app/events/[...path]/route.js': snippetOf('docs/clickstream.md', 'export const POST'),
}

await isolatedTests(import.meta.url, 'frameworks', {
  async 'a Next.js route handler collects events'(t) {
    let server
    t.after(() => server?.kill('SIGKILL'))
    const { emulator, cwd } = await emulatedProject(t)
    // Its bundler follows no link out of the project.
    cpSync(join(PEERS, 'frameworks/node_modules'), join(cwd, 'node_modules'), { recursive: true })
    copyPackageInto(cwd)
    rmSync(join(cwd, 'node_modules/snowfeed/node_modules'))
    for (const [path, text] of Object.entries(FILES)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true })
      writeFileSync(join(cwd, path), text)
    }
    const settings = { SNOWFLAKE_PROFILE: join(cwd, 'profile.json'), WEB_WRITE_KEY: KEY, NEXT_TELEMETRY_DISABLED: '1' }
    const options = { cwd, env: { ...process.env, ...settings, HOME: cwd } }
    await promisify(execFile)(process.execPath, [NEXT, 'build'], options)

    server = spawn(process.execPath, [NEXT, 'start', '--hostname', '127.0.0.1', '--port', '0'], options)
    let output = ''
    for (const stream of [server.stdout, server.stderr]) {
      stream.on('data', (text) => {
        output += text
      })
    }
    await until(() => /Ready/.test(output) || server.exitCode !== null)
    const [origin] = /http:\/\/127\.0\.0\.1:\d+/.exec(output) ?? assert.fail(output)
    const { url, post, request } = clientOf(`${origin}/events`)

    const event = `{"writeKey":"${KEY}","messageId":"1","userId":"u","event":"E","properties":{"n":12345678901234567890}}`
    assert.equal((await post('/v1/t', event, { origin })).status, 200, output)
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
    assert.doesNotMatch(output, /error/i)
  },
})
