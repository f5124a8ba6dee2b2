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

/**
 * How many sockets go to each URL. It counts only the client's ends, though the server runs in this process too.
 * The kernel is slow to list its sockets, so one reading serves all of the URLs.
 */
export function socketsTo(urls) {
  const held = new Set(targets())
  const remotes = readFileSync('/proc/self/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => held.has(`socket:[${fields[9]}]`))
    .map((fields) => Number.parseInt(fields[2].split(':')[1], 16))
  return urls.map((url) => remotes.filter((port) => port === Number(new URL(url).port)).length)
}
