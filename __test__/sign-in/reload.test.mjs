// A corrected or rotated profile takes effect with no restart.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { BOUNDED, MISSING_TABLE, openConnection, REFUSED_SIGN_IN, SCHEMA } from '../support/connections.mjs'
import { startFiles } from '../support/files.mjs'
import { isSignedBy, newKey, pem } from '../support/keys.mjs'
import { formOf, startMock } from '../support/mock.mjs'
import { captureLogs, connect, emulate, rejection, temporaryDirectory, until } from '../support/setup.mjs'

const [key, otherKey] = [newKey(), newKey()]
const EXPIRED = { status: 401, body: { code: '390303' } }
const claimsOf = (jwt) => JSON.parse(Buffer.from(jwt.split('.')[1], 'base64url'))

function profileFile(t, properties) {
  const profilePath = join(temporaryDirectory(t), 'profile.json')
  const change = (changes) => writeFileSync(profilePath, JSON.stringify({ ...properties, ...changes }))
  change()
  return { profilePath, change }
}

const OPENERS = {
  'a client': async (t, options) => (await connect(t, undefined, options)).getElasticChannel(),
  'a connection': (t, options) => openConnection(t, { ...SCHEMA, ...options }).table('EVENTS'),
}

for (const [owner, open] of Object.entries(OPENERS)) {
  describe(`${owner} picks up`, { ...BOUNDED, concurrency: true }, () => {
    /** The scoped token is the role's name, and only the role INGEST may write. */
    async function startWithWrongRole(t, refusal) {
      const mock = await startMock(t, {
        token: (request) => ({ body: formOf(request).scope.split(':').at(-1) }),
        append: ({ bearer }) => (bearer === 'INGEST' ? undefined : refusal),
      })
      return { mock, ...profileFile(t, { ...mock.properties, role: 'READER' }) }
    }

    for (const refusal of [MISSING_TABLE, { status: 403, body: 'Forbidden' }]) {
      test(`a corrected role after a ${refusal.status}`, async (t) => {
        const { mock, profilePath, change } = await startWithWrongRole(t, refusal)
        const channel = await open(t, { profilePath, retryTimeoutMs: 1000 })
        await rejection(channel.appendRowWithWait({ id: 0 }))
        change({ role: 'INGEST' })
        // The profile is read again after a refusal, so one more append may meet it.
        await channel.appendRowWithWait({ id: 1 }).catch(() => channel.appendRowWithWait({ id: 1 }))
        assert.equal(mock.requests('append').at(-1).bearer, 'INGEST')
      })

      test(`a corrected role while a ${refusal.status} pauses its spool`, async (t) => {
        const { mock, profilePath, change } = await startWithWrongRole(t, refusal)
        const channel = await open(t, { profilePath, spool: { dir: temporaryDirectory(t) } })
        const append = channel.appendRowWithWait({ id: 0 })
        await until(() => mock.requests('append').length > 0)
        change({ role: 'INGEST' })
        await append
        assert.equal(mock.requests('append').at(-1).bearer, 'INGEST')
      })
    }

    const keyPair = { authorization_type: 'JWT', private_key: pem(key) }
    for (const [name, [before, after, isNew]] of Object.entries({
      'a rotated access token': [{}, { personal_access_token: 'rotated' }, (bearer) => bearer === 'rotated'],
      'a rotated inline key': [keyPair, { private_key: pem(otherKey) }, (bearer) => isSignedBy(bearer, otherKey)],
      'another user': [keyPair, { user: 'other' }, (bearer) => claimsOf(bearer).sub === 'ACCT.OTHER'],
      'another way of signing in': [{}, keyPair, (bearer) => bearer.includes('.') && isSignedBy(bearer, key)],
    })) {
      test(`${name} at its next sign-in, without trying the old one`, async (t) => {
        const mock = await startMock(t)
        const { profilePath, change } = profileFile(t, { ...mock.properties, ...before })
        const channel = await open(t, { profilePath })
        await channel.appendRowWithWait({ id: 0 })
        change(after)
        const replies = [EXPIRED]
        mock.script.append = () => replies.shift()
        await channel.appendRowWithWait({ id: 1 })
        assert.deepEqual(
          mock.requests('token').map(({ bearer }) => isNew(bearer)),
          [false, true],
        )
      })
    }

    test('a good profile again, after one that was caught half written', async (t) => {
      const mock = await startMock(t)
      const { profilePath, change } = profileFile(t, mock.properties)
      const channel = await open(t, { profilePath })
      await channel.appendRowWithWait({ id: 0 })
      const onlyRotated = ({ bearer }) => (bearer === 'rotated' ? undefined : REFUSED_SIGN_IN)
      const replies = [EXPIRED]
      Object.assign(mock.script, { hostname: onlyRotated, token: onlyRotated, append: () => replies.shift() })

      writeFileSync(profilePath, '{"url":')
      await rejection(channel.appendRowWithWait({ id: 1 }))
      change({ personal_access_token: 'rotated' })
      await channel.appendRowWithWait({ id: 2 })
      assert.equal(mock.requests('token').at(-1).bearer, 'rotated')
    })
  })
}

test('a missing table does not make an unchanged profile sign in again for each append', BOUNDED, async (t) => {
  const mock = await startMock(t, { append: () => MISSING_TABLE })
  const channel = await OPENERS['a connection'](t, { profilePath: profileFile(t, mock.properties).profilePath })
  for (const id of [0, 1, 2, 3]) await rejection(channel.appendRowWithWait({ id }))
  assert.equal(mock.requests('token').length, 1)
})

/** A file channel whose OAuth secret can be rotated, at the provider and in the profile. */
async function startFilesWithOAuth(t) {
  const { emulator, open, ids } = await startFiles(t)
  const { url, account, oauth_client_id, oauth_client_secret } = emulator.properties
  let secret = 'first'
  // The emulator's own secret is fixed, so a provider in front of it checks the one that rotates.
  const provider = await startMock(t, {
    async other(request) {
      if (formOf(request).client_secret !== secret) return { status: 401, body: { error: 'invalid_client' } }
      const form = { grant_type: 'client_credentials', client_id: oauth_client_id, client_secret: oauth_client_secret }
      const options = { method: 'POST', headers: { accept: 'application/json' }, body: new URLSearchParams(form) }
      return { body: await (await fetch(`${url}/oauth/token-request`, options)).json() }
    },
  })
  const oauth = { authorization_type: 'OAUTH', oauth_client_id, oauth_token_endpoint: `${provider.url}/token` }
  const { profilePath, change } = profileFile(t, { url, account, ...oauth, oauth_client_secret: secret })
  const channel = await open({ profilePath, properties: undefined })
  return {
    emulator,
    ids,
    lastSecret: () => formOf(provider.requests().at(-1)).client_secret,
    rotate(next) {
      secret = next
      change({ oauth_client_secret: next })
    },
    load(row) {
      channel.appendRow(row)
      return channel.waitForFlush(20_000)
    },
  }
}

describe('a file channel picks up a rotated OAuth secret', BOUNDED, () => {
  test('when it next needs an access token', async (t) => {
    const { rotate, load, ids } = await startFilesWithOAuth(t)
    rotate('second')
    await load({ id: 0 })
    assert.deepEqual(ids(), [0])
  })

  test('when its access token is refused', async (t) => {
    const { emulator, rotate, load, ids, lastSecret } = await startFilesWithOAuth(t)
    await load({ id: 0 })
    rotate('second')
    emulator.fault({ on: 'files', ...EXPIRED })
    await load({ id: 1 })
    assert.deepEqual([ids(), lastSecret()], [[0, 1], 'second'])
  })
})

for (const [owner, open] of Object.entries(OPENERS)) {
  test(`${owner} stays with its account when the profile names another`, BOUNDED, async (t) => {
    const [own, other] = [await emulate(t), await emulate(t)]
    const { profilePath, change } = profileFile(t, own.properties)
    const [channel, logs] = [await open(t, { profilePath }), captureLogs(t)]
    await channel.appendRowWithWait({ id: 0 })
    change(other.properties)
    own.fault({ expireTokens: true })
    await channel.appendRowWithWait({ id: 1 })
    assert.deepEqual([own.rows('EVENTS').length, other.requests], [2, []])
    assert.ok(logs.some(({ level, message }) => level === 'warn' && message.includes('another account')))
  })
}
