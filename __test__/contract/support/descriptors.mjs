// What this process holds open, as Linux shows it.
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs'

/** A reason to skip, or `false`. */
export const noProc = !existsSync('/proc/self/fd') && 'needs /proc'

function targets() {
  return readdirSync('/proc/self/fd').flatMap((descriptor) => {
    try {
      return readlinkSync(`/proc/self/fd/${descriptor}`)
    } catch {
      // It was closed after the listing.
      return []
    }
  })
}

export const filesOpenUnder = (dir) => targets().filter((target) => target.startsWith(dir))

/** Counts only the client's ends, though the server runs in this process too. */
export function socketsTo(url) {
  const port = Number(new URL(url).port).toString(16).toUpperCase().padStart(4, '0')
  const held = new Set(targets())
  return readFileSync('/proc/self/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[2]?.endsWith(`:${port}`) && held.has(`socket:[${fields[9]}]`)).length
}
