import { generateKeyPairSync } from 'node:crypto'

/** Properties that sign in to the sink with a new key, so that a client pays for parsing it and for signing. */
export function keyPairProperties({ properties: { url, account, user } }) {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 })
  return { url, account, user, role: 'INGEST', private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }) }
}
