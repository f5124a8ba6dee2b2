// Loopback is never proxied, so the client must know the mock by another name. It runs in a mount namespace whose own
// /etc/hosts maps that name to 127.0.0.1, so that going direct needs no DNS.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { privateCa } from '../support/certificates.mjs'
import { runProgram } from '../support/child.mjs'
import { startMock } from '../support/mock.mjs'
import { startProxy } from '../support/proxy.mjs'
import { temporaryDirectory } from '../support/setup.mjs'

const DOMAIN = 'snowfeed.invalid'
const HOST = `acct.eu.${DOMAIN}`
const withHosts = (file) => ['unshare', '-rm', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', file]
const canMount = spawnSync('unshare', [...withHosts('/etc/hosts').slice(1), 'true']).status === 0

/** Lands a row, and says whether it went through the proxy. PORT in `list` stands for the mock's port. */
async function isProxied(t, list, variable = 'NO_PROXY') {
  const { caFile, tls } = privateCa(t, [HOST])
  const mock = await startMock(t, {}, tls)
  const proxy = await startProxy(t, mock.port)
  const hosts = join(temporaryDirectory(t), 'hosts')
  writeFileSync(hosts, `127.0.0.1 localhost ${HOST}\n`)

  const options = { properties: { ...mock.properties, url: `https://${HOST}:${mock.port}` } }
  const env = { HTTPS_PROXY: proxy.url, SSL_CERT_FILE: caFile, [variable]: list.replace('PORT', mock.port) }
  const { code, stderr } = await runProgram(t, 'append-one.mjs', options, { env, through: withHosts(hosts) }).exited
  assert.deepEqual([code, mock.requests('append').length], [0, 1], stderr)
  return proxy.requests.length > 0
}

describe(`for ${HOST}, NO_PROXY`, { skip: !canMount && 'needs unshare and user namespaces' }, () => {
  for (const list of [
    '*',
    HOST,
    DOMAIN,
    `.${DOMAIN}`,
    `*.${DOMAIN}`,
    `*.${DOMAIN.toUpperCase()}`,
    `${HOST}:PORT`,
    `*.${DOMAIN}:PORT`,
    `other.invalid, *.${DOMAIN}`,
    `other.invalid *.${DOMAIN}`,
    `other.invalid|*.${DOMAIN}`,
  ]) {
    test(`goes direct with ${list}`, async (t) => assert.equal(await isProxied(t, list), false))
  }

  for (const list of ['*.other.invalid', '*.feed.invalid', 'feed.invalid', `*.x${HOST}`, ' , |']) {
    test(`keeps the proxy with ${list}`, async (t) => assert.equal(await isProxied(t, list), true))
  }

  test('may be written in lower case', async (t) => assert.equal(await isProxied(t, `*.${DOMAIN}`, 'no_proxy'), false))
})
