// Runs the *.test.mjs files of the given folders, or of every folder that needs only Node.
// Node 20 takes no globs and later versions take no folders.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'

const ROOT = '__test__'
/** These need other programs or a packed tarball, so each has a script of its own. */
const RUN_APART = ['peers', 'package', 'platforms']

const { values, positionals } = parseArgs({ options: { live: { type: 'boolean' } }, allowPositionals: true })

// Only `--live` may reach a real account.
const env = { ...process.env }
if (!values.live) delete env.SNOWFLAKE_PROFILE
else if (!env.SNOWFLAKE_PROFILE) {
  console.error('Set SNOWFLAKE_PROFILE to the path of a profile.json. See docs/contributing/testing.md.')
  process.exit(2)
}

const areas = readdirSync(ROOT, { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && !RUN_APART.includes(entry.name))
  .map((entry) => join(ROOT, entry.name))
const folders = positionals.length > 0 ? positionals : [ROOT, ...areas]
const files = folders.flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith('.test.mjs'))
    .map((name) => join(folder, name)),
)
const args = ['--test', '--test-reporter=spec', '--test-timeout=600000', ...files]
process.exit(spawnSync(process.execPath, args, { stdio: 'inherit', env }).status ?? 1)
