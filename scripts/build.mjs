// Builds dist/ from a fresh clone: installs the dev tools, compiles the addon and bundles the TypeScript.
// Name parts to build only those: `node scripts/build.mjs addon index emulator`.
import { spawnSync } from 'node:child_process'
import { copyFileSync, existsSync, mkdirSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

const ENTRY_POINTS = {
  core: 'src/js/core.ts',
  index: 'src/js/index.ts',
  clickhouse: 'src/js/clickhouse/index.ts',
  files: 'src/js/files/index.ts',
  emulator: 'src/js/emulator/index.ts',
  cli: 'src/js/cli/index.ts',
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

function run(command, args, options) {
  const result = spawnSync(command, args, { stdio: 'inherit', shell: process.platform === 'win32', ...options })
  if (result.error?.code === 'ENOENT') {
    const fix = command === 'cargo' ? ' Install Rust from https://rustup.rs and try again.' : ''
    console.error(`Building snowfeed needs ${command}, which is not on the PATH.${fix}`)
  }
  if (result.status !== 0) process.exit(result.status ?? 1)
  return result.stdout
}

// A rename leaves the old file intact for any process that has it loaded.
function replaceFile(path, write) {
  const temporary = `${path}.${process.pid}`
  write(temporary)
  renameSync(temporary, path)
}

function installDevTools() {
  const installed = 'node_modules/.package-lock.json'
  if (existsSync(installed) && statSync(installed).mtimeMs >= statSync('package-lock.json').mtimeMs) return
  run('npm', ['ci', '--include=dev', '--ignore-scripts'])
}

function buildAddon() {
  const args = 'rustc --lib --release --locked --crate-type cdylib --message-format json-render-diagnostics'
  const output = run('cargo', args.split(' '), { stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: 2 ** 26 })
  const messages = String(output).trim().split('\n').map(JSON.parse)
  const { filenames } = messages.findLast((message) => message.target?.name === 'snowfeed' && message.filenames)
  const library = filenames.find((name) => /\.(so|dylib|dll)$/.test(name))
  replaceFile(join('dist', 'snowfeed.node'), (path) => copyFileSync(library, path))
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
  const isCommand = name === 'cli'
  const { outputFiles } = await build({
    entryPoints: [ENTRY_POINTS[name]],
    bundle: true,
    packages: 'external',
    plugins: [siblingBundles],
    platform: 'node',
    target: 'node20',
    banner: isCommand ? { js: '#!/usr/bin/env node' } : undefined,
    write: false,
  })
  const mode = isCommand ? 0o777 : 0o666
  replaceFile(join('dist', `${name}.js`), (path) => writeFileSync(path, outputFiles[0].contents, { mode }))
}

const parts = process.argv.length > 2 ? process.argv.slice(2) : ['addon', ...Object.keys(ENTRY_POINTS)]
installDevTools()
mkdirSync('dist', { recursive: true })
for (const part of parts) await (part === 'addon' ? buildAddon() : bundle(part))
