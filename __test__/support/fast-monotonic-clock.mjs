// Import this first, and the test file runs again in a process whose monotonic clock is four times as fast. Fake timers
// cannot do that, because they do not reach the addon. In a full run, or without Linux and gcc, the clock is real.
import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { canPreload, compilePreload } from './preload.mjs'
import { IS_FULL } from './size.mjs'

if (!IS_FULL && !process.env.LD_PRELOAD && canPreload()) {
  const dir = mkdtempSync(join(tmpdir(), 'snowfeed-clock-'))
  const LD_PRELOAD = compilePreload('fast-monotonic-clock', dir)
  const args = [...process.execArgv, ...process.argv.slice(1)]
  const { status } = spawnSync(process.execPath, args, { stdio: 'inherit', env: { ...process.env, LD_PRELOAD } })
  rmSync(dir, { recursive: true })
  process.exit(status ?? 1)
}
