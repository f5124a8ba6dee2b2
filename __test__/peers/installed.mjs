import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const PEERS = fileURLToPath(new URL('../../.peers/', import.meta.url))

export function isInstalled(t, peer) {
  if (existsSync(join(PEERS, peer, 'installed'))) return true
  const reason = `${peer} is not installed: run scripts/peers.sh`
  if (process.platform === 'linux' && process.env.CI === 'true') throw new Error(reason)
  t.skip(reason)
  return false
}

export const loadPeer = (peer, name = peer) => createRequire(join(PEERS, peer, '/'))(name)
