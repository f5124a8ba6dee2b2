// Runs where there is nothing but loopback, so that a name which bypasses the proxy fails without leaving the machine.
import { createTableClient, setLogger } from 'snowfeed'
import { startMock } from '../support/mock.mjs'
import { startProxy } from '../support/proxy.mjs'

const cleanUps = []
const t = { after: (cleanUp) => cleanUps.push(cleanUp) }
setLogger(() => {})

async function messageFor(url) {
  const properties = { url, authorization_type: 'PAT', personal_access_token: 'unused' }
  const options = { dbName: 'D', schemaName: 'S', tableName: 'T', properties, connectTimeoutMs: 2000 }
  return createTableClient(options).catch((error) => error.message)
}

const proxy = await startProxy(t, Number(new URL((await startMock(t)).url).port))
Object.assign(process.env, { HTTPS_PROXY: proxy.url, NO_PROXY: 'other.invalid, .direct.invalid' })
const [direct, plain] = await Promise.all(
  ['https://account.direct.invalid', 'http://account.invalid', 'https://proxied.invalid'].map(messageFor),
)
console.log(JSON.stringify({ direct, plain, proxied: proxy.targets() }))
for (const cleanUp of cleanUps) await cleanUp()
