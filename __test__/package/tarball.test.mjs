import assert from 'node:assert/strict'
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { deadLinks } from '../support/snippets.mjs'
import {
  ADDON,
  appWith,
  assertLands,
  copyOf,
  INSTALLED_ADDON,
  LANDED,
  MANIFEST,
  ROOT,
  run,
  TARBALL,
  tool,
} from './support.mjs'

const app = appWith(TARBALL)

test('the tarball holds one addon, the bundles, the types, the docs and the examples, and nothing else of the checkout', () => {
  const expected =
    /^package\/(dist\/\w+\.js|\w+\.d\.ts|docs\/[\w-]+\.(md|svg)|examples\/[\w/.-]+\.(mjs|html|sql)|LICENSE-\w+|README\.md|package\.json)$/
  const others = run(app, 'tar', ['-tzf', TARBALL])
    .split('\n')
    .filter((name) => !expected.test(name))
  assert.deepEqual(others, [`package/dist/${ADDON}`])
})

test('no link of the installed README and docs is dead', () => {
  const installed = join(app, 'node_modules/snowfeed')
  const docs = readdirSync(join(installed, 'docs')).filter((name) => name.endsWith('.md'))
  assert.deepEqual(deadLinks(installed, ['README.md', ...docs.map((name) => `docs/${name}`)]), [])
})

test('the addon is small, and needs no new glibc', (t) => {
  t.diagnostic(run(app, process.execPath, [join(ROOT, 'scripts/check-addon.mjs'), INSTALLED_ADDON]))
})

for (const major of [20, 22, 24]) {
  test(`rows land on Node ${major}, from CommonJS and from ES named imports`, (t) => {
    const node = tool(t, `node${major}`, 'node')
    if (!node) return
    const version = run(app, node, ['--version'])
    assert.match(version, new RegExp(`^v${major}\\.`))
    t.diagnostic(version)
    assertLands(app, 'main.cjs', node)
    assertLands(app, 'main.mjs', node)
  })
}

test('rows land on Bun', (t) => {
  const bun = tool(t, 'bun', 'bun')
  if (!bun) return
  assertLands(app, 'main.cjs', bun)
  assertLands(app, 'main.mjs', bun)
})

test('rows land in Jest, which then exits', (t) => {
  const jest = tool(t, 'package-tools', 'jest')
  const config = { testRegex: 'jest-suite\\.cjs$', testTimeout: 60_000, transform: {} }
  if (jest) run(app, jest, ['--no-cache', '--config', JSON.stringify(config)], { LANDED })
})

test('the command is installed', () => {
  assert.equal(run(app, join(app, 'node_modules/.bin/snowfeed'), ['--version']), MANIFEST.version)
})

test('the installed command writes a kit from a TypeScript module', () => {
  const module = "import { defineTable } from 'snowfeed'\nexport const T: object = defineTable('D.S.T', { ID: 'INT' })"
  writeFileSync(join(app, 'tables.ts'), module)
  const printed = run(app, join(app, 'node_modules/.bin/snowfeed'), ['init', '--tables', 'tables.ts', '--dir', 'kit'])
  assert.match(printed, /^Wrote the kit D_S for D\.S\.T:/)
})

test('requiring snowfeed loads no other package', () => {
  const script = "require('snowfeed').metricsText(); Object.keys(require.cache).join('\\n')"
  for (const path of run(app, process.execPath, ['-p', script]).split('\n'))
    assert.match(path, /node_modules.snowfeed.dist/)
})

function assertCompiles(project, module, moduleResolution, files) {
  for (const name of ['@types/node', 'undici-types']) {
    cpSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name), { recursive: true })
  }
  for (const file of files) cpSync(join(project, 'typed.ts'), join(project, file))
  const strictness = { strict: true, exactOptionalPropertyTypes: true, skipLibCheck: false }
  const compilerOptions = { ...strictness, module, moduleResolution, target: 'es2020', types: [], noEmit: true }
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }))
  run(project, join(ROOT, 'node_modules/.bin/tsc'), [])
}

test('with node16 resolution, right use compiles and misuse does not', () => {
  assertCompiles(copyOf(app), 'node16', 'node16', ['required.cts', 'imported.mts'])
})

test('with bundler resolution, right use compiles and misuse does not', () => {
  assertCompiles(copyOf(app), 'esnext', 'bundler', ['bundled.ts'])
})

test('every entry point works, with its types, under the alias snowpipe-streaming', () => {
  const aliased = appWith(`snowpipe-streaming@file:${TARBALL}`)
  assert.ok(!readdirSync(join(aliased, 'node_modules')).includes('snowfeed'))
  for (const name of ['main.cjs', 'main.mjs', 'typed.ts']) {
    const path = join(aliased, name)
    writeFileSync(path, readFileSync(path, 'utf8').replaceAll("'snowfeed", "'snowpipe-streaming"))
  }
  assertLands(aliased, 'main.cjs')
  assertLands(aliased, 'main.mjs')
  assertCompiles(aliased, 'node16', 'node16', ['imported.mts'])
})

test('publint finds no fault', (t) => {
  const publint = tool(t, 'package-tools', 'publint')
  if (publint) run(app, publint, ['run', TARBALL, '--strict'])
})

test('arethetypeswrong finds no fault', (t) => {
  const attw = tool(t, 'package-tools', 'attw')
  if (attw) run(app, attw, [TARBALL, '--no-definitely-typed'])
})
