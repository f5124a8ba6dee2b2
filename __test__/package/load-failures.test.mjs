import assert from 'node:assert/strict'
import { mkdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { addonName } from '../../scripts/platforms.mjs'
import { ADDON, appWith, copyOf, INSTALLED_ADDON, MANIFEST, PLATFORM, run, TARBALL } from './support.mjs'

const installed = appWith(TARBALL)
const onGlibc = { skip: !PLATFORM.endsWith('-gnu') && 'needs Linux with glibc' }

/** The message of the first call, once `spoil` has had the addon's path. `setUp` runs before snowfeed loads. */
function messageAfter(spoil, { setUp = '', flags = [] } = {}) {
  const app = copyOf(installed)
  spoil(join(app, INSTALLED_ADDON), app)
  const script = `${setUp}
    require('snowfeed')
      .createTableClient({ dbName: 'D', schemaName: 'S', tableName: 'T', properties: { url: 'http://127.0.0.1' } })
      .catch((error) => console.log(error.errorCode, error.message))`
  const printed = run(app, process.execPath, [...flags, '-e', script])
  assert.match(printed, /^Fatal snowfeed cannot load its native addon\. /)
  return printed
}

const untouched = () => {}
const renameFor = (platform) => (addon) => renameSync(addon, join(addon, '..', addonName(platform)))
const moveToPackage = (platform, version) => (addon, app) => {
  const folder = join(app, 'node_modules', `snowfeed-${platform}`)
  mkdirSync(folder)
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ version }))
  renameSync(addon, join(folder, addonName(platform)))
}

test('a missing platform package is named', () => {
  assert.match(
    messageAfter((addon) => rmSync(addon)),
    new RegExp(`snowfeed-${PLATFORM} is not installed.*--omit=optional`),
  )
})

test('a platform with no prebuilt addon is told to build from source', () => {
  const setUp = "Object.defineProperty(process, 'arch', { value: 'riscv64' })"
  assert.match(messageAfter(untouched, { setUp }), /no prebuilt addon for \w+-riscv64.*git repository/)
})

test('a tarball or a node_modules from another platform names both platforms', () => {
  const expected = new RegExp(`built for win32-x64-msvc, but this is ${PLATFORM}`)
  assert.match(messageAfter(renameFor('win32-x64-msvc')), expected)
  assert.match(messageAfter(moveToPackage('win32-x64-msvc', MANIFEST.version)), expected)
})

test('a platform package of another version is not loaded', () => {
  assert.match(messageAfter(moveToPackage(PLATFORM, '0.0.1')), /another version, 0\.0\.1/)
})

test('a musl addon on glibc is told apart', onGlibc, () => {
  assert.match(messageAfter(renameFor(PLATFORM.replace('gnu', 'musl'))), /built for musl.*uses glibc/)
})

test('a glibc addon on musl is told apart', onGlibc, () => {
  const setUp = `const fs = require('node:fs'), read = fs.readFileSync
    fs.readFileSync = (path, ...rest) => path === '/proc/self/maps' ? '/lib/ld-musl-x86_64.so.1' : read(path, ...rest)`
  assert.match(messageAfter(untouched, { setUp }), /built for glibc.*uses musl/)
})

test('an old glibc is named, with the version needed', onGlibc, () => {
  const needFutureGlibc = (addon) =>
    writeFileSync(addon, readFileSync(addon, 'latin1').replaceAll('GLIBC_2.17\0', 'GLIBC_9.99\0'), 'latin1')
  assert.match(messageAfter(needFutureGlibc), /glibc is too old: it has 2\.\d+, and .* needs 9\.99/)
})

for (const [damage, spoil] of Object.entries({
  empty: (addon) => truncateSync(addon, 0),
  'cut short': (addon) => truncateSync(addon, 1_000_000),
  'replaced by text': (addon) => writeFileSync(addon, 'not an addon\n'.repeat(100)),
})) {
  test(`an addon that is ${damage} is called damaged, and does not crash the process`, () => {
    assert.match(messageAfter(spoil), new RegExp(`damaged: .*${ADDON}`))
  })
}

test('turning addons off is named', () => {
  assert.match(messageAfter(untouched, { flags: ['--no-addons'] }), /Addons are turned off/)
})
