// No message, log record or inspected object shows a key, a token or a row's values.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { newKey, pem, pemBodyLines } from '../support/keys.mjs'
import { startMock } from '../support/mock.mjs'
import { captureLogs, connect, rejection, setEnv, start, temporaryDirectory, thrown, until } from '../support/setup.mjs'

const VALUE = 'alice-4111'
const key = pem(newKey(), { cipher: 'aes-256-cbc', passphrase: 'hunter2' })

function assertHidden(things, secrets) {
  const shown = inspect(things, { depth: null, maxStringLength: null, maxArrayLength: null })
  for (const secret of secrets) assert.ok(!shown.includes(secret), `${secret} is shown in ${shown}`)
}

for (const [name, credentials, secrets] of [
  [
    'a key',
    { authorization_type: 'JWT', private_key: key, private_key_passphrase: 'hunter2' },
    ['hunter2', pemBodyLines(key)[3]],
  ],
  ['a personal access token', {}, []],
]) {
  test(`a client with ${name} shows no secret, at the most verbose level`, async (t) => {
    setEnv(t, { SS_LOG_LEVEL: 'trace' })
    const logs = captureLogs(t)
    const body = { code: 'ERR_CAST', message: `Cannot cast '${VALUE}'` }
    const replies = [503, 401, 400].map((status) => ({ status, body }))
    const mock = await startMock(t, { append: () => replies.shift() })
    const client = await connect(t, { ...mock.properties, ...credentials })
    const channel = await client.getElasticChannel()
    const bearers = () => mock.requests().map((request) => request.bearer)

    channel.appendRow({ card: VALUE }, VALUE)
    assertHidden([client, channel], [VALUE, ...secrets, ...bearers()])
    const error = await rejection(channel.waitForFlush())
    await client.close()
    await until(() => logs.length > 0)
    assertHidden([client, channel, error, JSON.stringify([error, client]), logs], [VALUE, ...secrets, ...bearers()])
    assert.equal(error.serverMessage, body.message)
  })
}

test('a sign-in error does not repeat credentials that the server echoes', async (t) => {
  const logs = captureLogs(t)
  const hostname = ({ bearer }) => ({ status: 401, body: { code: '390144', message: `Bad token ${bearer}` } })
  const { properties } = await startMock(t, { hostname })
  assertHidden([await rejection(connect(t, properties)), logs], [properties.personal_access_token])
})

test('a token reply that is not understood is not quoted', async (t) => {
  const logs = captureLogs(t)
  const { properties } = await startMock(t, { token: () => ({ body: { jwt: 'hunter2' } }) })
  assertHidden([await rejection(connect(t, properties, { connectTimeoutMs: 300 })), logs], ['hunter2'])
})

test("pipe-info's storage credentials are discarded", async (t) => {
  setEnv(t, { SS_LOG_LEVEL: 'trace' })
  const logs = captureLogs(t)
  const { emulator, client, channel, requests } = await start(t)
  emulator.fault({ on: 'pipe-info', status: 200, stage: 'after', body: { creds: { AWS_SECRET_KEY: 'hunter2' } } })
  const status = await channel.getChannelStatus()
  assert.equal(requests('pipe-info').length, 1)
  assertHidden([client, channel, status, logs], ['hunter2'])
})

test('a refused row is not quoted', async (t) => {
  const { channel } = await start(t)
  const errors = [
    () => channel.appendRow(VALUE),
    () => channel.appendRow([VALUE]),
    () => channel.appendRows(VALUE),
    () => channel.appendRow({ card: VALUE, at: new Date(Number.NaN) }),
    () => channel.appendJsonWithWait(`{"card":${VALUE}}`),
    () => channel.appendJsonWithWait(`"${VALUE}"`),
  ].map(thrown)
  assertHidden(errors, ['alice'])
})

test('a profile that is not JSON is not quoted', async (t) => {
  const profilePath = join(temporaryDirectory(t), 'profile.json')
  writeFileSync(profilePath, '{"personal_access_token": hunter2}')
  assertHidden(await rejection(connect(t, undefined, { profilePath })), ['hunter2'])
})

test('a secret in the wrong property or of the wrong type is not quoted', async (t) => {
  const { url } = await startMock(t)
  const account = { url, account: 'acct', user: 'loader' }
  const errors = [
    await rejection(connect(t, { ...account, private_key_file: key })),
    await rejection(connect(t, { ...account, private_key: { pem: key } })),
    await rejection(connect(t, { ...account, authorization_type: 'PAT', personal_access_token: 'hunter2\0\n.' })),
  ]
  assertHidden(errors, ['hunter2', pemBodyLines(key)[3]])
})
