import assert from 'node:assert/strict'
import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { addonName, TARGETS } from '../../scripts/platforms.mjs'
import { deadLinks } from '../support/snippets.mjs'
import {
  ADDON,
  appWith,
  assertLands,
  emptyFolder,
  failureOf,
  MANIFEST,
  PLATFORM,
  ROOT,
  readJson,
  run,
} from './support.mjs'

const PLATFORMS = Object.keys(TARGETS)
const STAGE = 'scripts/stage-release.mjs'
const GITHUB = {
  GITHUB_SERVER_URL: 'https://example.com',
  GITHUB_REPOSITORY: 'owner/snowfeed',
  GITHUB_REF_TYPE: 'tag',
  GITHUB_REF_NAME: `v${MANIFEST.version}`,
}

test('the staged packages depend on each other, and land rows once installed', () => {
  const [addons, staged] = [emptyFolder(), emptyFolder()]
  for (const platform of PLATFORMS) writeFileSync(join(addons, addonName(platform)), '')
  cpSync(join(ROOT, 'dist', ADDON), join(addons, ADDON))
  run(ROOT, process.execPath, [STAGE, addons, staged], GITHUB)

  const main = readJson(staged, 'snowfeed/package.json')
  assert.deepEqual(
    Object.entries(main.optionalDependencies),
    PLATFORMS.map((platform) => [`snowfeed-${platform}`, MANIFEST.version]),
  )
  assert.equal(main.repository.url, 'git+https://example.com/owner/snowfeed.git')
  assert.equal(main.scripts, undefined)
  assert.ok(!existsSync(join(staged, 'snowfeed/dist', ADDON)))
  assert.deepEqual(deadLinks(join(staged, 'snowfeed'), ['README.md', 'docs/serverless.md']), [])

  // The packages are unpublished, so npm must not go looking for them.
  writeFileSync(join(staged, 'snowfeed/package.json'), JSON.stringify({ ...main, optionalDependencies: {} }))
  const pack = (name) => join(staged, run(staged, 'npm', ['pack', '--silent', `./${name}`]))
  assertLands(appWith(pack('snowfeed'), pack(`snowfeed-${PLATFORM}`)), 'main.mjs')
})

test('a release is refused if an addon is missing or the tag is not the version', () => {
  const stage = (env) => failureOf(ROOT, process.execPath, [STAGE, emptyFolder(), emptyFolder()], env)
  assert.match(stage(GITHUB), /lacks snowfeed\.darwin-arm64\.node/)
  assert.match(stage({ ...GITHUB, GITHUB_REF_NAME: 'v0.0.0' }), /The tag is v0\.0\.0/)
})

test('npm/ has a package for each platform, which npm installs only there', () => {
  assert.deepEqual(
    readdirSync(join(ROOT, 'npm')).filter((name) => name !== 'README.md'),
    PLATFORMS,
  )
  for (const platform of PLATFORMS) {
    const { main, os, cpu, libc } = readJson(ROOT, 'npm', platform, 'package.json')
    const [system, arch, abi] = platform.split('-')
    const libcOf = { gnu: ['glibc'], musl: ['musl'] }
    assert.deepEqual([main, os, cpu, libc], [addonName(platform), [system], [arch], libcOf[abi]])
  }
})

test('the workflows pass actionlint', (t) => {
  const actionlint = join(ROOT, '.peers/actionlint/bin/actionlint')
  if (!existsSync(actionlint)) return t.skip('scripts/package-tools.sh installs actionlint only if it finds micromamba')
  run(ROOT, actionlint, [])
})
