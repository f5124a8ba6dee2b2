import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import net from 'node:net'
import { test } from 'node:test'
import tls from 'node:tls'
import { promisify } from 'node:util'
import { startEmulator } from 'snowfeed/emulator'
import { connect, ndjson, start, tablePath } from './rest.mjs'

const portOf = (emulator) => Number(new URL(emulator.url).port)

async function runScript(source) {
  const options = { cwd: new URL('.', import.meta.url), timeout: 60_000 }
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', source], options)
  return stdout.trim()
}

for (const useTls of [false, true]) {
  test(`a client carries on after a restart on the same port, ${useTls ? 'with' : 'without'} TLS`, async (t) => {
    const first = await start(t, { tls: useTls })
    assert.match(first.url, useTls ? /^https:\/\/127\.0\.0\.1:\d+$/ : /^http:\/\/127\.0\.0\.1:\d+$/)
    const { append } = await connect(first)
    await append(ndjson({ ID: 1 }))

    const silent = net.connect(portOf(first), '127.0.0.1').on('error', () => {})
    const silentClosed = new Promise((resolve) => silent.on('close', resolve))
    await once(silent, 'connect')
    await Promise.all([first.close(), first.close(), silentClosed])

    const second = await start(t, { tls: useTls, port: portOf(first) })
    await append(ndjson({ ID: 2 }))
    assert.deepEqual([first.rows('EVENTS'), second.rows('EVENTS')], [[{ ID: 1 }], [{ ID: 2 }]])
    assert.deepEqual([second.properties, second.caFile], [first.properties, first.caFile])
  })
}

test('a taken port and bad options reject', async (t) => {
  await assert.rejects(startEmulator({ port: portOf(await start(t)) }), { code: 'EADDRINUSE' })
  await assert.rejects(startEmulator({ port: 'http' }), /port must/)
  await assert.rejects(startEmulator({ latencyMs: -1 }), /latencyMs must/)
})

test('the certificate is a leaf for both loopback names, trusted only through caFile', async (t) => {
  const emulator = await start(t, { tls: true })
  await assert.rejects(fetch(emulator.url), (error) => error.cause.code === 'UNABLE_TO_VERIFY_LEAF_SIGNATURE')

  const ca = readFileSync(emulator.caFile)
  const socket = tls.connect({ host: '127.0.0.1', port: portOf(emulator), servername: 'localhost', ca })
  await once(socket, 'secureConnect')
  const leaf = socket.getPeerX509Certificate()
  socket.destroy()
  assert.equal(leaf.subjectAltName, 'DNS:localhost, IP Address:127.0.0.1')
  assert.deepEqual([leaf.ca, new X509Certificate(ca).ca], [false, true])
})

test('an upload that breaks off is neither recorded nor stored', async (t) => {
  const emulator = await start(t)
  const { append, token } = await connect(emulator)
  const headers = `Host: localhost\r\nAccept: */*\r\nAuthorization: Bearer ${token}\r\nContent-Type: application/x-ndjson`
  const socket = net.connect(portOf(emulator), '127.0.0.1')
  socket.end(`POST ${tablePath('EVENTS')} HTTP/1.1\r\n${headers}\r\nContent-Length: 99\r\n\r\n${ndjson({ ID: 1 })}`)
  await once(socket.resume(), 'close')

  await append(ndjson({ ID: 2 }))
  assert.deepEqual(emulator.rows('EVENTS'), [{ ID: 2 }])
  assert.equal(emulator.requests.filter(({ kind }) => kind === 'append').length, 1)
})

test('the certificate library loads only for TLS, and caFile goes with the process', async () => {
  const output = await runScript(`
    const { startEmulator } = require('snowfeed/emulator')
    const isLoaded = () => Object.keys(require.cache).some((path) => path.includes('node-forge'))
    startEmulator().then(async (plain) => {
      const loadedEarly = isLoaded()
      const secure = await startEmulator({ tls: true })
      console.log(JSON.stringify({ loaded: [loadedEarly, isLoaded()], caFile: secure.caFile }))
      await Promise.all([plain.close(), secure.close()])
    })`)
  const { loaded, caFile } = JSON.parse(output)
  assert.deepEqual(loaded, [false, true])
  assert.match(caFile, /ca\.pem$/)
  assert.equal(existsSync(caFile), false)
})

test('a when that throws surfaces in the process instead of becoming an answer', async () => {
  const script = runScript(`
    require('snowfeed/emulator').startEmulator().then((emulator) => {
      emulator.fault({ on: 'all', when: (request) => request.missing.field })
      fetch(emulator.url).catch(() => {})
    })`)
  await assert.rejects(script, { code: 1, stderr: /reading 'field'/ })
})
