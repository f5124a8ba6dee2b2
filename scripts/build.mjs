// Builds dist/ from a fresh clone: installs the dev tools, compiles the addon and bundles the TypeScript.
// Name parts to build only those: `node scripts/build.mjs addon index emulator`. `bundles` is all but the addon.
// --release builds the addon that ships, as `npm pack` does. With it, --platform names another folder of npm/.
import { spawnSync } from 'node:child_process'
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { addonName, byVersion, hostPlatform, OLDEST_GLIBC, TARGETS } from './platforms.mjs'

const ENTRY_POINTS = {
  core: 'src/js/core.ts',
  index: 'src/js/index.ts',
  clickhouse: 'src/js/clickhouse/index.ts',
  files: 'src/js/files/index.ts',
  collector: 'src/js/collector/index.ts',
  kafka: 'src/js/kafka/index.ts',
  pino: 'src/js/pino/index.ts',
  emulator: 'src/js/emulator/index.ts',
  cli: 'src/js/cli/index.ts',
  loader: 'src/js/cli/module/run.ts',
}

// In an ES module bundle the first `require` fails, with a message that names neither snowfeed nor the fix.
const ES_BUNDLE_MESSAGE =
  'snowfeed was bundled into an ES module, where it cannot load its native addon. ' +
  'Mark it external (esbuild: --external:snowfeed) and deploy node_modules, or bundle as CommonJS.'
const BANNERS = {
  cli: '#!/usr/bin/env node',
  core: `"use strict";\nif (typeof __filename === "undefined") throw new Error("${ES_BUNDLE_MESSAGE}");`,
}

const { values: flags, positionals } = parseArgs({
  options: { release: { type: 'boolean' }, platform: { type: 'string' } },
  allowPositionals: true,
})
// npm runs `prepare` both to install and to pack.
const isPrepare = process.env.npm_lifecycle_event === 'prepare'
const isPacking = isPrepare && ['pack', 'publish'].includes(process.env.npm_command)

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

function fail(message) {
  console.error(message)
  process.exit(1)
}

// Output goes to stderr, because callers of `npm pack` read the tarball's name from stdout.
const spawn = (command, args, options) =>
  spawnSync(command, args, { stdio: ['ignore', 2, 2], shell: process.platform === 'win32', ...options })

function run(command, args, options) {
  const result = spawn(command, args, options)
  if (result.error) fail(`Cannot run ${command}: ${result.error.message}`)
  if (result.status !== 0) process.exit(result.status ?? 1)
  return result.stdout
}

const INSTEAD = 'or install a tarball from `npm pack`, which needs no Rust.'

// Cargo checks `rust-version` too, but one that is too old for this edition fails on the manifest with no advice.
function requireRust() {
  const [oldest] = /(?<=^rust-version = ")[\d.]+/m.exec(readFileSync('Cargo.toml', 'utf8'))
  const { status, stdout } = spawn('cargo', ['--version'], { stdio: ['ignore', 'pipe', 2], encoding: 'utf8' })
  const needs = `Building snowfeed from source needs Rust ${oldest} or later`
  if (status !== 0) {
    fail(`${needs}, and no working cargo is on the PATH. Install Rust from https://rustup.rs and try again, ${INSTEAD}`)
  }
  const [version = oldest] = /\d+\.\d+\.\d+/.exec(stdout) ?? []
  if (byVersion(version, oldest) < 0) {
    fail(`${needs}, and the cargo on the PATH is ${version}. Run \`rustup update stable\` and try again, ${INSTEAD}`)
  }
}

// A rename leaves the old file intact for any process that has it loaded.
function replaceFile(path, write) {
  const temporary = `${path}.${process.pid}`
  write(temporary)
  renameSync(temporary, path)
}

function installDevTools() {
  const installed = 'node_modules/.package-lock.json'
  const isFresh = existsSync(installed) && statSync(installed).mtimeMs >= statSync('package-lock.json').mtimeMs
  const isJustInstalled = isPrepare && !isPacking
  if (existsSync('node_modules/esbuild') && (isFresh || isJustInstalled)) return
  // Without scripts, so that `prepare` does not come back here. The last two undo flags of an outer npm.
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--global=false', '--dry-run=false'])
}

/** The command, arguments and environment that build the addon that ships. On Linux, zig links it. */
function releaseBuild(platform) {
  const target = TARGETS[platform]
  if (!target) return { args: ['--profile', 'dist'] }
  const plain = { args: ['--profile', 'dist', '--target', target] }
  if (!platform.startsWith('linux-')) return plain

  // Rust links musl statically by default, which rules out a shared library.
  const isMusl = platform.endsWith('-musl')
  const env = { ...process.env }
  if (isMusl) env.RUSTFLAGS = `${env.RUSTFLAGS ?? ''} -C target-feature=-crt-static`
  if (spawn('sh', ['scripts/zig.sh']).status !== 0) {
    console.error('zig could not be installed, so this addon may not load on a system older than this one.')
    return { ...plain, env }
  }
  env.PATH = resolve('.peers/zig/bin') + delimiter + env.PATH
  const args = ['--profile', 'dist', '--target', isMusl ? target : `${target}.${OLDEST_GLIBC}`]
  return { command: 'cargo-zigbuild', args, env }
}

function buildAddon() {
  const platform = flags.platform ?? hostPlatform()
  const { command = 'cargo', args, env } = flags.release || isPacking ? releaseBuild(platform) : { args: ['--release'] }
  const common = 'rustc --lib --locked --crate-type cdylib --message-format json-render-diagnostics'.split(' ')
  const output = run(command, [...common, ...args], { env, stdio: ['ignore', 'pipe', 2], maxBuffer: 2 ** 26 })
  const messages = String(output).trim().split('\n').map(JSON.parse)
  const { filenames } = messages.findLast((message) => message.target?.name === 'snowfeed' && message.filenames)
  const library = filenames.find((name) => /\.(so|dylib|dll)$/.test(name))
  replaceFile(join('dist', addonName(platform)), (path) => copyFileSync(library, path))
}

// An import of another entry point stays an import of its bundle, rather than a second copy of it.
const siblingBundles = {
  name: 'sibling-bundles',
  setup(build) {
    build.onResolve({ filter: /^\./ }, ({ path, resolveDir, kind }) => {
      const imported = resolve(resolveDir, path)
      const isImported = ([, entry]) => [`${imported}.ts`, join(imported, 'index.ts')].includes(resolve(entry))
      const [name] = Object.entries(ENTRY_POINTS).find(isImported) ?? []
      return name && kind !== 'entry-point' ? { path: `./${name}.js`, external: true } : undefined
    })
  },
}

async function bundle(name) {
  const { build } = await import('esbuild')
  const { outputFiles } = await build({
    entryPoints: [ENTRY_POINTS[name]],
    bundle: true,
    packages: 'external',
    plugins: [siblingBundles],
    platform: 'node',
    target: 'node20',
    banner: { js: BANNERS[name] ?? '' },
    write: false,
  })
  const mode = name === 'cli' ? 0o777 : 0o666
  replaceFile(join('dist', `${name}.js`), (path) => writeFileSync(path, outputFiles[0].contents, { mode }))
}

const named = positionals.length > 0 ? positionals : ['addon', 'bundles']
const parts = named.flatMap((part) => (part === 'bundles' ? Object.keys(ENTRY_POINTS) : part))
if (flags.platform && !(flags.release && TARGETS[flags.platform])) {
  fail(`--platform needs --release, and one of ${Object.keys(TARGETS).join(', ')}.`)
}
if (parts.includes('addon')) requireRust()
installDevTools()
mkdirSync('dist', { recursive: true })
for (const part of parts) await (part === 'addon' ? buildAddon() : bundle(part))
