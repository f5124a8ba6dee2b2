// Runs the *.test.mjs files of the given folders, or of every folder that needs only Node.
// With --full, tests use their full sizes and real clocks. With --live, they may reach a real account.
import { readdirSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join, relative } from 'node:path'
import { run } from 'node:test'
import { spec } from 'node:test/reporters'
import { parseArgs } from 'node:util'

const ROOT = '__test__'
/** These need other programs, a packed tarball or other addons, so each has a script of its own. */
const RUN_APART = ['peers', 'package', 'platforms']

const options = { live: { type: 'boolean' }, full: { type: 'boolean' } }
const { values, positionals } = parseArgs({ options, allowPositionals: true })

if (values.full) process.env.FULL_TESTS = '1'
if (!values.live) delete process.env.SNOWFLAKE_PROFILE
else if (!process.env.SNOWFLAKE_PROFILE) {
  console.error('Set SNOWFLAKE_PROFILE to the path of a profile.json. See docs/contributing/testing.md.')
  process.exit(2)
}

const areas = readdirSync(ROOT, { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && !RUN_APART.includes(entry.name))
  .map((entry) => join(ROOT, entry.name))
const folders = positionals.length > 0 ? positionals.map((folder) => relative('.', folder)) : [ROOT, ...areas]
const isMainSuite = !values.live && folders.every((folder) => [ROOT, ...areas].includes(folder))
const files = folders
  .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.test.mjs'))

// Node parses this file at each of the suite's many starts, and nothing in the suite needs it.
if (isMainSuite) delete process.env.NODE_EXTRA_CA_CERTS
// Many files of the main suite wait more than they compute, so more of them run at once than there are cores.
const concurrency = isMainSuite ? availableParallelism() * 3 : true

run({ files, concurrency, timeout: 600_000 })
  .on('test:fail', () => {
    process.exitCode = 1
  })
  .compose(new spec())
  .pipe(process.stdout)
