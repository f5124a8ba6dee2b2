// An RSA key takes about 0.1 s to make, in every process that needs one. Quick runs share a few, which Git ignores.
import { createPrivateKey, generateKeyPairSync, randomUUID } from 'node:crypto'
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const DIRECTORY = fileURLToPath(new URL('../../node_modules/.cache/snowfeed-test-keys', import.meta.url))
let taken = 0

export const generateKey = () => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey

function keep(key, path) {
  // Another process must never read half a key.
  const unfinished = join(DIRECTORY, randomUUID())
  try {
    mkdirSync(DIRECTORY, { recursive: true })
    writeFileSync(unfinished, key.export({ type: 'pkcs8', format: 'pem' }), { mode: 0o600 })
    renameSync(unfinished, path)
  } catch {
    // A checkout that cannot be written to is only slower.
  }
  return key
}

/** A key that this process has not been given before. */
export function nextKeptKey() {
  const path = join(DIRECTORY, `${taken++}.pem`)
  try {
    return createPrivateKey(readFileSync(path))
  } catch {
    return keep(generateKey(), path)
  }
}
