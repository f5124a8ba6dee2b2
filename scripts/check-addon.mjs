// Fails unless the given addon is small enough to ship and, on glibc, loads on old systems. Needs readelf for that.
import { execFileSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { byVersion, OLDEST_GLIBC } from './platforms.mjs'

const MAX_BYTES = 10_000_000

function report(isMet, text) {
  console.log(`${isMet ? 'ok' : 'FAILED'}: ${text}`)
  if (!isMet) process.exitCode = 1
}

const [path] = process.argv.slice(2)
const { size } = statSync(path)
report(size <= MAX_BYTES, `${size} bytes, of at most ${MAX_BYTES}`)

if (path.endsWith('-gnu.node')) {
  const versions = execFileSync('readelf', ['--version-info', '--wide', path], { encoding: 'utf8' })
  // A name such as GLIBC_ABI_DT_RELR sorts after every number, and so fails.
  const needed = versions.match(/(?<=Name: GLIBC_)\S+/g)
  const newest = needed.sort(byVersion).at(-1)
  report(byVersion(newest, OLDEST_GLIBC) <= 0, `needs glibc ${newest}, of at most ${OLDEST_GLIBC}`)
}
