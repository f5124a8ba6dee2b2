import assert from 'node:assert/strict'
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { buildSync } from 'esbuild'
import { ADDON, appWith, assertLands, emptyFolder, failureOf, INSTALLED_ADDON, TARBALL } from './support.mjs'

const app = appWith(TARBALL)

function bundle(entry, outfile, options) {
  const { warnings } = buildSync({
    entryPoints: [join(app, entry)],
    outfile,
    bundle: true,
    platform: 'node',
    ...options,
  })
  assert.deepEqual(warnings, [])
  return outfile
}

test('a bundle that leaves snowfeed external lands rows, in either format', () => {
  assertLands(app, bundle('main.cjs', join(app, 'out/external.cjs'), { external: ['snowfeed'] }))
  // The banner is for land.cjs, which requires a module of Node's.
  const banner = { js: "const require = (await import('node:module')).createRequire(import.meta.url)" }
  assertLands(app, bundle('main.mjs', join(app, 'out/external.mjs'), { external: ['snowfeed'], format: 'esm', banner }))
})

test('a bundle that includes snowfeed finds the addon in node_modules', () => {
  assertLands(app, bundle('main.cjs', join(app, 'out/whole.cjs')))
})

test('a bundle deployed alone says what it lacks, and lands rows once the addon is beside it', () => {
  const deployed = emptyFolder()
  const file = bundle('main.cjs', join(deployed, 'index.cjs'), { minify: true })
  // Node prints the minified source too, which holds every message.
  const [message] = /^[\w [\]]+: snowfeed cannot load.*/m.exec(failureOf(deployed, process.execPath, [file]))
  assert.match(message, /was bundled.*--external:snowfeed/)
  assert.ok(message.includes(`copy ${ADDON} beside`))
  cpSync(join(app, INSTALLED_ADDON), join(deployed, ADDON))
  assertLands(deployed, file)
})

test('an ES module bundle that includes snowfeed gives the cause and the fix', () => {
  const file = bundle('main.mjs', join(app, 'out/whole.mjs'), { format: 'esm' })
  assert.match(failureOf(app, process.execPath, [file]), /^Error: snowfeed was bundled into an ES module.*--external/m)
})
