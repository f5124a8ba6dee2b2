// A secret that was pasted where a path or a name belongs is never printed.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import * as snowfeed from 'snowfeed'
import { createFileChannel } from 'snowfeed/files'
import { runCli } from '../support/cli.mjs'
import { startConfiguration, toml } from '../support/configuration.mjs'
import { MISSING_TABLE, openConnection, REFUSED_SIGN_IN, SCHEMA } from '../support/connections.mjs'
import { newKey, pem, pemBodyLines } from '../support/keys.mjs'
import { captureLogs, connect, setEnv } from '../support/setup.mjs'

const key = pem(newKey())
const jwtPart = (value) => Buffer.from(JSON.stringify(value)).toString('base64url')
const tokenParts = [
  jwtPart({ kid: '23912345678901234', alg: 'ES256' }),
  jwtPart({ p: '93412345:93412345', iss: 'SF:1043', exp: 1_800_000_000 }),
  randomBytes(64).toString('base64url'),
]
const token = tokenParts.join('.')

/** Each secret, and the pieces of it that must not be shown. */
const SECRETS = {
  "a profile's text": [JSON.stringify({ user: 'loader', personal_access_token: 'hunter2' }), ['hunter2']],
  'a key': [key, pemBodyLines(key).slice(1, -1)],
  'a key in base64': [pemBodyLines(key).join(''), pemBodyLines(key).slice(1, -1)],
  'a token': [token, tokenParts.map((part) => part.slice(8, 28))],
}

const inProperties = (name, others) => (secret, properties) => ({
  properties: { ...properties, ...others, [name]: secret },
})
const inOption = (name) => (secret, properties) => ({ properties, [name]: secret })
const KEY_PAIR = { authorization_type: 'JWT', private_key: pem(newKey()) }

/** Each gives options that hold the secret, from the secret and a mock's properties. */
const PLACES = {
  profilePath: (profilePath) => ({ profilePath }),
  connectionName: (connectionName) => ({ connectionName }),
  private_key_file: inProperties('private_key_file', { authorization_type: 'JWT' }),
  spcs_token_path: inProperties('spcs_token_path', { authorization_type: 'SPCS' }),
  authorization_type: inProperties('authorization_type'),
  role: inProperties('role', KEY_PAIR),
  user: inProperties('user', KEY_PAIR),
  account: inProperties('account', KEY_PAIR),
  dbName: inOption('dbName'),
  schemaName: inOption('schemaName'),
  tableName: inOption('tableName'),
  pipeName: inOption('pipeName'),
  clientName: inOption('clientName'),
}

function assertHidden(things, pieces, what) {
  // An account and a user are shown in upper case.
  const shown = inspect(things, { depth: null, maxStringLength: null, maxArrayLength: null }).toUpperCase()
  for (const piece of pieces) assert.ok(!shown.includes(piece.toUpperCase()), `${what} is shown in ${shown}`)
}

/** The error of an action, which must throw or reject with one of ours. */
async function errorOf(action) {
  try {
    await action()
  } catch (error) {
    assert.ok(error instanceof snowfeed.StreamingIngestError, error)
    return error
  }
  assert.fail('Expected an error')
}

/** Everything that a connection and a client show when an append with these options fails. */
async function shownBy(t, { tableName = 'EVENTS', pipeName, connectionName, ...rest }) {
  const options = { ...SCHEMA, connectTimeoutMs: 300, retryTimeoutMs: 300, ...rest }
  let connection
  const viaConnection = await errorOf(() => {
    connection = openConnection(t, { connectionName, ...options })
    return connection.table(tableName, { pipeName }).appendRowWithWait({ id: 0 })
  })
  const viaClient = await errorOf(async () => {
    const create = pipeName ? snowfeed.createClient : snowfeed.createTableClient
    const client = await create({ ...options, ...(pipeName ? { pipeName } : { tableName }) })
    t.after(() => client.close({ waitForFlush: false }))
    await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
  })
  return [viaConnection, viaClient, connection?.health(), snowfeed.metricsText()]
}

/** A mock that takes no row, verbose logs, and a connections.toml in which to look up a name. */
async function setUp(t) {
  const context = await startConfiguration(t, { append: () => MISSING_TABLE })
  context.write('connections.toml', toml('default', context.withToken('pat')))
  setEnv(t, { SS_LOG_LEVEL: 'debug' })
  return { ...context, logs: captureLogs(t) }
}

describe('no secret is shown that was pasted into', { timeout: 300_000 }, () => {
  for (const [place, optionsWith] of Object.entries(PLACES)) {
    test(place, async (t) => {
      const { mock, logs } = await setUp(t)
      // A refused sign-in names the account and the user. A missing table names the table and the role.
      for (const hostname of [() => REFUSED_SIGN_IN, undefined]) {
        mock.script.hostname = hostname
        for (const [name, [secret, pieces]] of Object.entries(SECRETS)) {
          assertHidden([await shownBy(t, optionsWith(secret, mock.properties)), logs], pieces, name)
        }
      }
    })
  }

  for (const variable of ['SNOWFLAKE_PROFILE', 'SNOWFLAKE_DEFAULT_CONNECTION_NAME']) {
    test(`${variable}, by the library or by the command`, async (t) => {
      const { home, logs } = await setUp(t)
      for (const [name, [secret, pieces]] of Object.entries(SECRETS)) {
        setEnv(t, { [variable]: secret })
        const result = await runCli(['doctor'], { cwd: home })
        assert.equal(result.code, 1)
        assertHidden([await errorOf(() => snowfeed.connect()), logs, result], pieces, name)
      }
    })
  }

  test('--profile', async (t) => {
    const { home } = await setUp(t)
    for (const [name, [secret, pieces]] of Object.entries(SECRETS)) {
      const result = await runCli(['status', '--table', 'DB.PUBLIC.EVENTS', `--profile=${secret}`], { cwd: home })
      assert.equal(result.code, 1)
      assertHidden(result, pieces, name)
    }
  })

  test('url', async (t) => {
    const { mock, logs } = await setUp(t)
    const withUrl = (url) => ({ properties: { ...mock.properties, url } })
    for (const [name, [secret, pieces]] of Object.entries(SECRETS)) {
      // Alone, it might pass for a host's name, so no request may follow.
      const alone = await (async () => openConnection(t, withUrl(secret)).health())().catch((error) => error)
      assertHidden([alone, logs], pieces, name)
    }
    mock.script.hostname = () => ({ status: 404, body: '<html>Not found</html>' })
    for (const url of [
      `${mock.url}/?token=${token}`,
      `${mock.url}/${token}`,
      mock.url.replace('//', `//me:${token}@`),
    ]) {
      assertHidden([await shownBy(t, withUrl(url)), logs], SECRETS['a token'][1], 'a token')
    }
  })

  test("a Named channel's name", async (t) => {
    const { mock, logs } = await setUp(t)
    mock.script.open = () => ({ status: 400, body: { code: 'ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED' } })
    const client = await connect(t, mock.properties)
    for (const [name, [secret, pieces]] of Object.entries(SECRETS)) {
      assertHidden([await errorOf(() => client.openChannel({ name: secret })), logs], pieces, name)
    }
  })

  test('a directory', async (t) => {
    const { mock, write, logs } = await setUp(t)
    // No directory can be made under a file, so each attempt ends in a message about its path.
    const file = write('file', '')
    const { properties } = mock
    for (const [name, [secret, pieces]] of Object.entries(SECRETS)) {
      const dir = `${file}/${secret}`
      const files = { ...SCHEMA, pipeName: 'EVENTS', properties, dir, upload: { put: async () => 'staged' } }
      const shown = [await shownBy(t, { properties, spool: { dir } }), await errorOf(() => createFileChannel(files))]
      assertHidden([shown, logs], pieces, name)
    }
  })
})
