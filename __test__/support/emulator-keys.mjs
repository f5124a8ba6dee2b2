// In a quick run, importing this gives the emulator kept keys when it asks Node for new ones.
// The examples and the `snowfeed emulator` command do not import it, so they still make their own.
import crypto from 'node:crypto'
import { isDeepStrictEqual, promisify } from 'node:util'
import { nextKeptKey } from './kept-keys.mjs'
import { IS_FULL } from './size.mjs'

const { generateKeyPair } = crypto

async function keyPairFor(...args) {
  if (!isDeepStrictEqual(args, ['rsa', { modulusLength: 2048 }])) return promisify(generateKeyPair)(...args)
  const privateKey = nextKeptKey()
  return { privateKey, publicKey: crypto.createPublicKey(privateKey) }
}

if (!IS_FULL) crypto.generateKeyPair = Object.assign(generateKeyPair.bind(crypto), { [promisify.custom]: keyPairFor })
