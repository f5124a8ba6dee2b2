import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'

const prefixOf = (peer) => new URL(`../../.peers/${peer}/`, import.meta.url)

/** Returns true if the peer is installed. Otherwise skips the test, or fails it in CI. */
export function requirePeer(t, peer) {
  if (existsSync(new URL('installed', prefixOf(peer)))) return true
  const reason = `${peer} is not installed: run scripts/peers.sh`
  if (process.platform === 'linux' && process.env.CI === 'true') throw new Error(reason)
  t.skip(reason)
  return false
}

export const loadPeer = (peer, name = peer) => createRequire(prefixOf(peer))(name)
