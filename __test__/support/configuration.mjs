// Snowflake's variables and TOML files, filled in for a mock.
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { startMock } from './mock.mjs'
import { setEnv, temporaryDirectory } from './setup.mjs'

/** A TOML table. A JSON string or number is valid TOML. */
export const toml = (name, keys) =>
  [
    `[${name}]`,
    ...Object.entries(keys).flatMap(([key, value]) => (value === undefined ? [] : `${key} = ${JSON.stringify(value)}`)),
    '',
  ].join('\n')

/** The same keys as variables. */
export const variables = (keys, prefix = 'SNOWFLAKE') =>
  Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${prefix}_${key}`.toUpperCase(), value]))

/** A mock that takes any credentials, and a new home directory that is also SNOWFLAKE_HOME. */
export async function startConfiguration(t, script) {
  const mock = await startMock(t, script)
  const home = temporaryDirectory(t)
  // Should a URL be derived from the account by mistake, the request ends at the mock. Loopback is never proxied.
  setEnv(t, { HTTPS_PROXY: mock.url, HOME: home, USERPROFILE: home, SNOWFLAKE_HOME: home, XDG_CONFIG_HOME: undefined })

  function write(name, text) {
    const path = join(home, name)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text, { mode: 0o600 })
    return path
  }
  const address = { account: 'acct', user: 'loader', host: '127.0.0.1', port: mock.port, protocol: 'http' }
  return {
    mock,
    home,
    write,
    /** The keys that lead to the mock, with no credentials. */
    address,
    /** Keys that sign in with this token, by which a test can tell which source was used. */
    withToken: (token) => ({ ...address, authenticator: 'PROGRAMMATIC_ACCESS_TOKEN', token }),
    /** Writes a profile that signs in with this token. */
    writeProfile: (name, token) => write(name, JSON.stringify({ ...mock.properties, personal_access_token: token })),
    lastSignIn: () => mock.requests('token').at(-1),
  }
}
