import assert from 'node:assert/strict'
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { runCli } from '../support/cli.mjs'
import { writeSharedKey } from '../support/kit-copies.mjs'
import { temporaryDirectory } from '../support/setup.mjs'

/** A new folder with these files in it. snowfeed is not installed there. */
export function folder(t, initial = {}) {
  const cwd = temporaryDirectory(t)
  const read = (name) => readFileSync(join(cwd, name), 'utf8')
  const files = () => readdirSync(cwd, { recursive: true }).filter((name) => statSync(join(cwd, name)).isFile())
  function write(name, text) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true })
    writeFileSync(join(cwd, name), text)
  }
  for (const [name, text] of Object.entries(initial)) write(name, text)
  return {
    cwd,
    read,
    write,
    json: (name) => JSON.parse(read(name)),
    contents: () => Object.fromEntries(files().map((name) => [name, read(name)])),
    init: (args, input) => runCli(['init', ...args], { cwd, input }),
  }
}

/** The folder has a key before `init` runs. */
export async function initialised(t, args, input, initial) {
  const project = folder(t, initial)
  writeSharedKey(project.cwd)
  const result = await project.init(args, input)
  assert.equal(result.code, 0, result.stderr)
  return { ...project, ...result }
}

export async function assertRefused(t, args, input, code, message, initial = {}) {
  const project = folder(t, initial)
  const result = await project.init(args, input)
  assert.equal(result.code, code, result.stderr)
  assert.match(result.stderr, message)
  assert.deepEqual(readdirSync(project.cwd), Object.keys(initial))
  return result
}
