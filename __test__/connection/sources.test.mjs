// Where `connect()` finds its settings, and in which order.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { connect } from 'snowfeed'
import { startConfiguration, toml, variables } from '../support/configuration.mjs'
import { BOUNDED, openConnection } from '../support/connections.mjs'
import { formOf } from '../support/mock.mjs'
import { setEnv, thrown } from '../support/setup.mjs'

async function setUp(t) {
  const context = await startConfiguration(t)
  async function tokenUsed(options) {
    await openConnection(t, options).ready()
    return context.lastSignIn().bearer
  }
  /** A TOML table for each name, which signs in with that name as its token. */
  const connections = (names, prefix = '') => names.map((name) => toml(prefix + name, context.withToken(name))).join('')
  return { ...context, tokenUsed, connections }
}

const configError = (message) => ({ errorCode: 'ConfigError', message })
const roleIn = (request) => /session:role:(.*)/.exec(formOf(request).scope)?.[1]

describe('the order of the sources', BOUNDED, () => {
  test('is the options, connectionName, SNOWFLAKE_PROFILE, the variables, and the default connection', async (t) => {
    const { mock, write, writeProfile, withToken, connections, tokenUsed } = await setUp(t)
    write('connections.toml', connections(['default', 'named']))
    assert.equal(await tokenUsed(), 'default')
    setEnv(t, variables(withToken('variables')))
    assert.equal(await tokenUsed(), 'variables')
    setEnv(t, { SNOWFLAKE_PROFILE: writeProfile('profile.json', 'profile') })
    assert.equal(await tokenUsed(), 'profile')
    assert.equal(await tokenUsed({ connectionName: 'named' }), 'named')
    assert.equal(await tokenUsed({ profilePath: writeProfile('option.json', 'option') }), 'option')
    assert.equal(await tokenUsed({ properties: mock.properties }), mock.properties.personal_access_token)
  })

  test('skips a variable that is empty', async (t) => {
    const { write, connections, tokenUsed } = await setUp(t)
    write('connections.toml', connections(['default']))
    setEnv(t, { SNOWFLAKE_PROFILE: '', SNOWFLAKE_ACCOUNT: '', SNOWFLAKE_URL: '', SNOWFLAKE_HOST: '' })
    assert.equal(await tokenUsed(), 'default')
  })

  test('does not pass over a source that is broken', async (t) => {
    const { mock, home, write, connections } = await setUp(t)
    write('connections.toml', connections(['default']))
    for (const [name, value] of Object.entries({ ACCOUNT: 'acct', URL: mock.url, HOST: '127.0.0.1' })) {
      setEnv(t, { [`SNOWFLAKE_${name}`]: value })
      assert.throws(() => connect(), { errorCode: 'ConfigError' }, name)
      setEnv(t, { [`SNOWFLAKE_${name}`]: undefined })
    }
    setEnv(t, { SNOWFLAKE_PROFILE: join(home, 'absent.json') })
    assert.throws(() => connect(), configError(/absent\.json/))
  })

  test('takes nothing from the variables when the options give the settings', async (t) => {
    const { mock, lastSignIn } = await setUp(t)
    setEnv(t, variables({ role: 'OTHER', database: 'D', schema: 'S' }))
    const connection = openConnection(t, { properties: { ...mock.properties, role: undefined } })
    await connection.ready()
    assert.equal(roleIn(lastSignIn()), undefined)
    assert.throws(() => connection.table('T'), { errorCode: 'InvalidArgument' })
  })

  test('ends in an error that lists them', async (t) => {
    await setUp(t)
    const { errorCode, message } = thrown(() => connect())
    assert.equal(errorCode, 'ConfigError')
    for (const source of [/SNOWFLAKE_PROFILE/, /SNOWFLAKE_ACCOUNT/, /connections\.toml/]) assert.match(message, source)
  })
})

describe('the default database and schema', BOUNDED, () => {
  function schemaOf(t, options) {
    const { dbName, schemaName } = openConnection(t, options).table('T')
    return `${dbName}.${schemaName}`
  }

  test('come from the variables, also beside SNOWFLAKE_PROFILE, unless the options give them', async (t) => {
    const { withToken, writeProfile } = await setUp(t)
    setEnv(t, variables({ ...withToken('pat'), database: 'D', schema: 'S' }))
    assert.deepEqual([schemaOf(t), schemaOf(t, { dbName: 'MINE' })], ['D.S', 'MINE.S'])
    setEnv(t, { SNOWFLAKE_PROFILE: writeProfile('profile.json', 'pat') })
    assert.deepEqual([schemaOf(t), schemaOf(t, { schemaName: 'MINE' })], ['D.S', 'D.MINE'])
  })

  test('come from a TOML connection, and the variables fill its gaps', async (t) => {
    const { write, withToken } = await setUp(t)
    write('connections.toml', toml('default', { ...withToken('pat'), database: 'FILE' }))
    setEnv(t, variables({ database: 'D', schema: 'S' }))
    assert.equal(schemaOf(t), 'FILE.S')
  })
})

describe('a TOML connection', BOUNDED, () => {
  test('is named by the option, the variable or config.toml, or else is "default"', async (t) => {
    const { write, connections, tokenUsed } = await setUp(t)
    write('connections.toml', connections(['option', 'variable', 'config', 'default']))
    assert.equal(await tokenUsed(), 'default')
    write('config.toml', 'default_connection_name = "config"\n')
    assert.equal(await tokenUsed(), 'config')
    setEnv(t, { SNOWFLAKE_DEFAULT_CONNECTION_NAME: 'variable' })
    assert.equal(await tokenUsed(), 'variable')
    assert.equal(await tokenUsed({ connectionName: 'option' }), 'option')
  })

  test('comes from config.toml, unless there is a connections.toml', async (t) => {
    const { write, withToken, connections, tokenUsed } = await setUp(t)
    write('config.toml', `[cli.logs]\nsave_logs = true\n${connections(['default', 'other'], 'connections.')}`)
    assert.deepEqual([await tokenUsed(), await tokenUsed({ connectionName: 'other' })], ['default', 'other'])
    write('connections.toml', toml('default', withToken('newer')))
    assert.equal(await tokenUsed(), 'newer')
  })

  test("is looked for in SNOWFLAKE_HOME, ~/.snowflake, and the platform's directory", {
    skip: process.platform !== 'linux' && "the platform's directory differs",
  }, async (t) => {
    const { home, write, withToken, tokenUsed } = await setUp(t)
    for (const [directory, env] of [
      ['.config/snowflake', { SNOWFLAKE_HOME: undefined }],
      ['xdg/snowflake', { XDG_CONFIG_HOME: join(home, 'xdg') }],
      ['.snowflake', {}],
      ['elsewhere', { SNOWFLAKE_HOME: join(home, 'elsewhere') }],
    ]) {
      write(`${directory}/connections.toml`, toml('default', withToken(directory)))
      setEnv(t, env)
      assert.equal(await tokenUsed(), directory)
    }
  })

  test('is looked for nowhere else when SNOWFLAKE_HOME is a directory', async (t) => {
    const { write, connections } = await setUp(t)
    write('.snowflake/connections.toml', connections(['default']))
    assert.throws(() => connect(), configError(/connections\.toml/))
  })

  test('is overridden by its own variables, and completed by the generic ones', async (t) => {
    const { write, withToken, lastSignIn, tokenUsed } = await setUp(t)
    write('connections.toml', toml('default', withToken('file')))
    setEnv(t, variables({ token: 'generic', role: 'GENERIC' }))
    assert.deepEqual([await tokenUsed(), roleIn(lastSignIn())], ['file', 'GENERIC'])
    setEnv(t, variables({ token: 'own', role: 'OWN' }, 'SNOWFLAKE_CONNECTIONS_DEFAULT'))
    setEnv(t, variables({ token: 'unrelated' }, 'SNOWFLAKE_CONNECTIONS_OTHER'))
    assert.deepEqual([await tokenUsed(), roleIn(lastSignIn())], ['own', 'OWN'])
  })

  test('may use the whole of TOML, and keys that only other tools read', async (t) => {
    const { mock, write, tokenUsed } = await setUp(t)
    const lines = [
      '# The loader',
      '["my conn"]',
      `url = '${mock.url}' # local`,
      'account = """acct"""',
      'authenticator = "programmatic_access_token"',
      'token = "a\\u0062c#d"',
      'warehouse = "SMALL"',
      'client_session_keep_alive = true',
      'session_parameters = { QUERY_TAG = "loader" }',
    ]
    write('connections.toml', `${lines.join('\r\n')}\r\n`)
    assert.equal(await tokenUsed({ connectionName: 'my conn' }), 'abc#d')
  })

  test('that does not exist is named, whatever other source there is', async (t) => {
    const { write, writeProfile, connections } = await setUp(t)
    setEnv(t, { SNOWFLAKE_PROFILE: writeProfile('profile.json', 'pat') })
    assert.throws(() => connect({ connectionName: 'prod' }), configError(/connections\.toml/))
    write('connections.toml', connections(['default']))
    assert.throws(() => connect({ connectionName: 'prod' }), configError(/prod/))
    write('connections.toml', '[connections.prod]\naccount = "a"\n')
    assert.throws(() => connect({ connectionName: 'prod' }), configError(/is written \[name\]/))
  })

  test('in a file that is not TOML is refused, and the file is not quoted', async (t) => {
    const { write } = await setUp(t)
    write('connections.toml', '[default]\ntoken = "hunter2\n')
    const error = thrown(() => connect())
    assert.equal(error.errorCode, 'ConfigError')
    assert.match(error.message, /connections\.toml/)
    assert.doesNotMatch(inspect(error, { showHidden: true, depth: null }), /hunter2/)
  })
})
