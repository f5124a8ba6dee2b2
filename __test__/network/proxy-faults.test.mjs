// Loopback is never proxied, so these tests use a name under .invalid, which only their own proxy maps.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { privateCa } from '../support/certificates.mjs'
import { openConnection, SCHEMA } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { startProxy } from '../support/proxy.mjs'
import { captureLogs, setEnv } from '../support/setup.mjs'

const HOST = 'acct.snowfeed.invalid'

async function setUp(t) {
  const { caFile, tls } = privateCa(t, [HOST, '127.0.0.1'])
  const mock = await startMock(t, {}, tls)
  setEnv(t, { SSL_CERT_FILE: caFile })
  function append(env, url = `https://${HOST}`) {
    setEnv(t, env)
    const connection = openConnection(t, { ...SCHEMA, properties: { ...mock.properties, url }, retryTimeoutMs: 0 })
    return connection.table('EVENTS').appendRowWithWait({ id: 0 })
  }
  return { mock, proxy: await startProxy(t, mock.port), append }
}

/** A proxy that gives every request this status, and forwards nothing. */
async function startRefusing(t, status) {
  const server = createServer((socket) =>
    socket.on('error', () => {}).once('data', () => socket.end(`HTTP/1.1 ${status} No\r\n\r\n`)),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  return { server, url: `http://127.0.0.1:${server.address().port}` }
}

for (const variable of ['ALL_PROXY', 'all_proxy']) {
  test(`${variable} serves unless HTTPS_PROXY is set`, async (t) => {
    const { mock, proxy, append } = await setUp(t)
    const preferred = await startProxy(t, mock.port)
    await append({ [variable]: proxy.url })
    assert.deepEqual(proxy.targets(), [`${HOST}:443`])
    await append({ HTTPS_PROXY: preferred.url })
    assert.deepEqual(preferred.targets(), [`${HOST}:443`])
  })
}

test('an ALL_PROXY that cannot be used only gets a warning, which does not quote it', async (t) => {
  const [{ mock, proxy, append }, logs] = [await setUp(t), captureLogs(t)]
  for (const ALL_PROXY of [proxy.url.replace('http://', 'socks5://me:hunter2@'), 'not a URL'])
    await append({ ALL_PROXY }, mock.url)
  assert.equal(logs.filter(({ level, message }) => level === 'warn' && /Ignoring ALL_PROXY/.test(message)).length, 2)
  assert.doesNotMatch(JSON.stringify(logs), /hunter2/)
})

test('a SOCKS proxy in HTTPS_PROXY is a ConfigError, but only for a request that needs it', async (t) => {
  const { mock, proxy, append } = await setUp(t)
  const env = { HTTPS_PROXY: proxy.url.replace('http', 'socks5') }
  await assert.rejects(append(env), { errorCode: 'ConfigError', message: /HTTPS_PROXY.*SOCKS/ })
  await append(env, mock.url)
})

test("a proxy's URL may have white space around it, and a password that is not escaped", async (t) => {
  const { proxy, append } = await setUp(t)
  await append({ HTTPS_PROXY: ` ${proxy.url.replace('//', '//me:p@s/s#:1@')} ` })
  assert.equal(proxy.requests[0].headers['proxy-authorization'], `Basic ${btoa('me:p@s/s#:1')}`)
})

test('a failure of the proxy is put down to the proxy', async (t) => {
  const { append } = await setUp(t)
  for (const [status, message] of [
    [403, /The proxy in HTTPS_PROXY did not open a tunnel to acct/],
    [502, /The proxy in HTTPS_PROXY did not open a tunnel to acct/],
    [407, /The proxy in HTTPS_PROXY answered HTTP 407/],
  ]) {
    await assert.rejects(append({ HTTPS_PROXY: (await startRefusing(t, status)).url }), { message })
  }

  const untrusted = await startMock(t, {}, privateCa(t, ['127.0.0.1']).tls)
  await assert.rejects(append({ HTTPS_PROXY: untrusted.url }), { message: /certificate of the proxy in HTTPS_PROXY/ })

  const { server, url } = await startRefusing(t, 403)
  server.close()
  await assert.rejects(append({ HTTPS_PROXY: url }), { message: /The connection to the proxy in HTTPS_PROXY failed/ })
})
