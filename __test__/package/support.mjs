// Makes projects outside the checkout that install snowfeed as a user does.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { addonName, hostPlatform } from '../../scripts/platforms.mjs'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'))
export const MANIFEST = readJson(ROOT, 'package.json')
export const TARBALL = join(ROOT, `snowfeed-${MANIFEST.version}.tgz`)
export const PLATFORM = hostPlatform()
export const ADDON = addonName(PLATFORM)
export const INSTALLED_ADDON = join('node_modules/snowfeed/dist', ADDON)

/** What app/land.cjs stores. */
export const LANDED = '{"id":1,"bytes":"AQ==","at":"1970-01-01T00:00:00.000Z"}\n{"id":2}'

export const WITHOUT_RUST = {
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !existsSync(join(folder, 'cargo')))
    .join(delimiter),
}

const scratch = mkdtempSync(join(tmpdir(), 'snowfeed-package-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

export const emptyFolder = () => mkdtempSync(join(scratch, 'app-'))

export function attempt(cwd, command, args, env) {
  // A user's shell has nothing of the npm and the test runner that started this process.
  const isOurs = (name) => /^(npm_(command|lifecycle_.*|package_.*|config_local_prefix)|NODE_TEST_CONTEXT)$/.test(name)
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOurs(name)))
  const result = spawnSync(command, args, { cwd, env: { ...inherited, ...env }, encoding: 'utf8' })
  assert.ifError(result.error)
  return { status: result.status ?? result.signal, stdout: result.stdout.trim(), output: result.stdout + result.stderr }
}

/** The stdout of a command that must succeed. */
export function run(...command) {
  const { status, stdout, output } = attempt(...command)
  assert.equal(status, 0, output)
  return stdout
}

/** The output of a command that must fail without crashing. */
export function failureOf(...command) {
  const { status, output } = attempt(...command)
  assert.ok(status > 0, `Ended with ${status}: ${output}`)
  return output
}

export function copyOf(folder) {
  const copy = emptyFolder()
  cpSync(folder, copy, { recursive: true, verbatimSymlinks: true })
  return copy
}

/** The programs of app/, with nothing installed. */
export function newApp() {
  const app = copyOf(join(ROOT, '__test__/package/app'))
  writeFileSync(join(app, 'package.json'), '{ "private": true }')
  return app
}

export function appWith(...packages) {
  assert.ok(existsSync(TARBALL), 'There is no tarball: run `npm run test:package`.')
  const app = newApp()
  run(app, 'npm', ['install', '--ignore-scripts', '--prefer-offline', '--no-audit', ...packages], WITHOUT_RUST)
  return app
}

export function assertLands(app, file, runtime = process.execPath) {
  assert.equal(run(app, runtime, [file], WITHOUT_RUST), LANDED)
}

/** A program in .peers/. Without it, skips the test, or fails it in CI. */
export function tool(t, peer, name) {
  const found = ['bin', 'node_modules/.bin'].map((bin) => join(ROOT, '.peers', peer, bin, name)).find(existsSync)
  if (found) return found
  const reason = `${name} is not in .peers/${peer}: run scripts/package-tools.sh`
  assert.notEqual(process.env.CI, 'true', reason)
  t.skip(reason)
  return undefined
}
