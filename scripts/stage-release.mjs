// Lays out the packages of a release, ready for `npm publish`: `node scripts/stage-release.mjs <addons> <output>`.
// The main package gains its platform packages here. Until they are published, depending on them would break `npm ci`.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { addonName, TARGETS } from './platforms.mjs'

const ROOT = fileURLToPath(new URL('..', import.meta.url))
const [addons, output] = process.argv.slice(2)
const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_REF_TYPE, GITHUB_REF_NAME } = process.env

const readManifest = (folder) => JSON.parse(readFileSync(join(ROOT, folder, 'package.json'), 'utf8'))
const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name))

function fail(message) {
  console.error(message)
  process.exit(1)
}

function stage(manifest, files) {
  const folder = join(output, manifest.name)
  // npm refuses provenance unless the manifest names the repository that built it.
  const repository = GITHUB_REPOSITORY && { type: 'git', url: `git+${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}.git` }
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify({ ...manifest, repository }, null, 2)}\n`)
  for (const file of [...files, ...filesIn('.', /^LICENSE-/)])
    cpSync(join(ROOT, file), join(folder, file), { recursive: true })
  return folder
}

if (!output) fail('Usage: node scripts/stage-release.mjs <folder of addons> <output folder>')
const { scripts: _, devDependencies: __, ...main } = readManifest('.')
const { version } = main
if (GITHUB_REF_TYPE === 'tag' && GITHUB_REF_NAME !== `v${version}`) {
  fail(`The tag is ${GITHUB_REF_NAME}, but package.json says ${version}.`)
}
const platforms = Object.keys(TARGETS)
const missing = platforms.map(addonName).filter((name) => !existsSync(join(addons, name)))
if (missing.length > 0) fail(`${addons} lacks ${missing.join(', ')}.`)
const unbuilt = Object.values(main.exports)
  .flatMap((entry) => entry.default ?? [])
  .filter((file) => !existsSync(join(ROOT, file)))
if (unbuilt.length > 0) fail(`Run \`node scripts/build.mjs bundles\` first, to build ${unbuilt.join(', ')}.`)

const optionalDependencies = {}
for (const platform of platforms) {
  const manifest = { ...readManifest(join('npm', platform)), version }
  const folder = stage(manifest, [])
  cpSync(join(addons, manifest.main), join(folder, manifest.main))
  cpSync(join(ROOT, 'npm', platform, 'README.md'), join(folder, 'README.md'))
  optionalDependencies[manifest.name] = version
}
const manual = ['README.md', ...filesIn('docs', /\.(md|svg)$/), 'examples']
stage({ ...main, optionalDependencies }, [...manual, ...filesIn('.', /\.d\.ts$/), ...filesIn('dist', /\.js$/)])
