// Times one whole run of `snowfeed send`, or of `zstd -1`, on a file.
import { execFile, execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { startSink } from '../server/start.mjs'

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url))
const PRINT_PEAK = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))'

export default async function send({ path, contestant, rows }) {
  if (contestant === 'zstd') {
    const start = performance.now()
    execFileSync('zstd', ['-1', '--single-thread', '--stdout', path], { stdio: 'ignore' })
    return { seconds: (performance.now() - start) / 1000 }
  }
  const profile = `${path}.profile.json`
  writeFileSync(profile, JSON.stringify((await startSink()).properties))
  const args = ['send', '--table', 'DB.PUBLIC.EVENTS', '--profile', profile, '--wait', '0', '--json', path]
  const start = performance.now()
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--import', PRINT_PEAK, CLI, ...args])
  const seconds = (performance.now() - start) / 1000
  const { sentRows } = JSON.parse(stdout)
  if (sentRows !== rows) throw new Error(`It sent ${sentRows} of ${rows} rows.`)
  return { seconds, peakBytes: 1024 * Number(stderr.trim().split('\n').at(-1)) }
}
