// Preloaded into the command and its loader in a quick run. Each of the many runs would compile the same code, and
// most would load Babel to translate the same few modules, so the first run keeps those results for the others.
const { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } = require('node:fs')
const Module = require('node:module')
const { basename, dirname, join } = require('node:path')
const v8 = require('node:v8')
const { Script } = require('node:vm')

const MODULES = join(__dirname, '../../../node_modules')
const CACHE = join(MODULES, '.cache/snowfeed-tests', process.version)
const BABEL = join(MODULES, 'jiti/dist/babel.cjs')
const FOLDERS = ['../dist', 'commander/lib', 'jiti/dist'].map((folder) => join(MODULES, folder))
/** Compiled code holds only the functions that ran, so each subcommand has its own. */
const COMMAND = process.send ? 'loader' : (process.argv[2]?.match(/^[a-z]+$/)?.[0] ?? 'other')

/** Gives undefined unless the entry is newer than the file that it was made from. */
function read(name, origin) {
  const path = join(CACHE, name)
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs > statSync(origin).ctimeMs ? readFileSync(path) : undefined
}

/** A rename shows other runs all of an entry or none of it. */
function write(name, content) {
  const path = join(CACHE, name)
  mkdirSync(CACHE, { recursive: true })
  writeFileSync(`${path}.${process.pid}`, content)
  renameSync(`${path}.${process.pid}`, path)
}

const unsaved = []
function saveCode() {
  for (const [name, script] of unsaved.splice(0)) write(name, script.createCachedData())
}

const { _compile: compile } = Module.prototype
Module.prototype._compile = function (source, filename, ...rest) {
  if (!FOLDERS.includes(dirname(filename))) return compile.call(this, source, filename, ...rest)
  const name = `${COMMAND}-${basename(filename)}.v8`
  const cachedData = read(name, filename)
  // In code that comes from a cache, `import()` fails. This file finds the same packages.
  this.import = (id) => import(id)
  const text = Module.wrap(source.replace(/^#!/, '//').replaceAll(' import("', ' module.import("'))
  const script = new Script(text, { filename, cachedData })
  if (!cachedData || script.cachedDataRejected) unsaved.push([name, script])
  const args = [this.exports, Module.createRequire(filename), this, filename, dirname(filename)]
  return script.runInThisContext().apply(this.exports, args)
}

function translate(options) {
  const { filename } = options
  const key = JSON.stringify({ ...options, filename: basename(filename) })
  const name = `${require('node:crypto').createHash('sha256').update(key).digest('hex')}.js`
  const code = read(name, BABEL)
  if (code) return { code: code.toString() }
  delete require.cache[BABEL]
  const result = require(BABEL)(options)
  // An error, and `import.meta`, bring in the folder of one test.
  if (!result.error && !options.source.includes('import.meta')) write(name, result.code)
  return result
}

function saveCodeBefore(object, method) {
  const original = object[method]
  object[method] = (...args) => {
    saveCode()
    return original.apply(object, args)
  }
}

process.on('exit', saveCode)
// `send` sets a flag, and V8 refuses code that was saved under other flags.
saveCodeBefore(v8, 'setFlagsFromString')
if (process.send) {
  require.cache[BABEL] = Object.assign(new Module(BABEL), { exports: translate, loaded: true })
  // The command kills its loader as soon as that has answered.
  saveCodeBefore(process, 'send')
}
