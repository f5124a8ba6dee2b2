import assert from 'node:assert/strict'
import { createHash, createPublicKey, verify } from 'node:crypto'
import { generateKey, nextKeptKey } from './kept-keys.mjs'
import { sized } from './size.mjs'

/** An RSA key that differs from every other in this process. */
export const newKey = sized(nextKeptKey, generateKey)

export const pem = (key, options) => key.export({ type: 'pkcs8', format: 'pem', ...options })

export const pemBodyLines = (text) => text.split('\n').filter((line) => line && !line.startsWith('-----'))

export function fingerprint(key) {
  const spki = createPublicKey(key).export({ type: 'spki', format: 'der' })
  return `SHA256:${createHash('sha256').update(spki).digest('base64')}`
}

export function isSignedBy(jwt, key) {
  const [header, claims, signature] = jwt.split('.')
  return verify('sha256', Buffer.from(`${header}.${claims}`), createPublicKey(key), Buffer.from(signature, 'base64url'))
}

/** The claims of a JWT, which must be signed by `key` with RS256. */
export function verifiedClaims(jwt, key) {
  const [header, claims] = jwt.split('.', 2).map((part) => JSON.parse(Buffer.from(part, 'base64url')))
  assert.equal(header.alg, 'RS256')
  assert.ok(isSignedBy(jwt, key), 'The JWT is not signed by the expected key')
  return claims
}
