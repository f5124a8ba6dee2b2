import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { entryAt, type ProjectFile } from './write'

export const PRIVATE_KEY_FILE = 'producer_key.p8'
export const PUBLIC_KEY_FILE = 'producer_key.pub'

/** The client signs with no key outside this range. */
const [FEWEST_BITS, MOST_BITS] = [2048, 4096]

export interface ProducerKey {
  /** SPKI, in base64. */
  publicKey: string
  files: ProjectFile[]
  notes: string[]
}

/** Gives undefined if the file is missing, encrypted or no RSA key. */
function readPrivateKey(path: string): KeyObject | undefined {
  try {
    const key = createPrivateKey({ key: readFileSync(path), passphrase: '' })
    return key.asymmetricKeyType === 'rsa' ? key : undefined
  } catch {
    return undefined
  }
}

/**
 * A private key that exists is kept: it may be in use, and it cannot be made again. `inKit` is the public key in the
 * kit's SQL. A fresh clone has that and no key files, and a new key there would lock out the running producers.
 */
export function producerKey(dir: string, inKit: string | undefined, force: boolean | undefined): ProducerKey {
  const path = join(dir, PRIVATE_KEY_FILE)
  // A link counts even if it leads nowhere, as it does to a secret that is not mounted.
  const isNew = !entryAt(path)
  const present = readPrivateKey(path)
  const wantsNew = isNew && force && existsSync(join(dir, PUBLIC_KEY_FILE))
  if (!present && inKit !== undefined && !wantsNew) {
    const note = `No unencrypted RSA key is in ${PRIVATE_KEY_FILE}, so the kit keeps its public key.`
    return { publicKey: inKit, files: [], notes: [note] }
  }
  if (!present && !isNew)
    throw new Error(`${path} cannot be read as an unencrypted RSA key. Move it away to get a new one.`)
  const bits = present?.asymmetricKeyDetails?.modulusLength ?? FEWEST_BITS
  if (bits < FEWEST_BITS || bits > MOST_BITS) {
    const range = `${FEWEST_BITS} to ${MOST_BITS}`
    throw new Error(`${path} is a key of ${bits} bits, and signing in needs ${range}. Replace it, or move it away.`)
  }

  const privateKey = present ?? generateKeyPairSync('rsa', { modulusLength: FEWEST_BITS }).privateKey
  const key = createPublicKey(privateKey)
  const publicKey = key.export({ type: 'spki', format: 'der' }).toString('base64')
  const privatePem = String(privateKey.export({ type: 'pkcs8', format: 'pem' }))
  const publicPem = String(key.export({ type: 'spki', format: 'pem' }))
  const isChanged = inKit !== undefined && inKit !== publicKey
  return {
    publicKey,
    files: [
      ...(isNew ? [{ path: PRIVATE_KEY_FILE, text: privatePem, isPrivate: true }] : []),
      { path: PUBLIC_KEY_FILE, text: publicPem, isPrivate: true, isUpdate: inKit !== undefined },
    ],
    notes: isChanged
      ? [
          `The kit has a new key, and deploying it locks out the producers that use the old one. To keep that, put it back in ${PRIVATE_KEY_FILE} and run init again.`,
        ]
      : [],
  }
}
