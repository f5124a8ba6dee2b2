// A first `init` is slow, and in most tests it only sets the scene.
import assert from 'node:assert/strict'
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runCli } from './cli.mjs'
import { newKey, pem } from './keys.mjs'

let key
/** `init` keeps a key that it finds, and making one takes longer than all its other work. */
export function writeSharedKey(cwd) {
  key ??= pem(newKey())
  writeFileSync(join(cwd, 'producer_key.p8'), key, { mode: 0o600 })
}

const originals = new Map()
const folders = []
process.on('exit', () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true })
})

async function makeKit(args, files) {
  const cwd = mkdtempSync(join(tmpdir(), 'snowfeed-kit-'))
  folders.push(cwd)
  writeSharedKey(cwd)
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text)
  const { code, stderr } = await runCli(['init', ...args], { cwd })
  assert.equal(code, 0, stderr)
  return cwd
}

/** Fills `cwd` with `files` and with what `init` makes of them. Copies of one kit share its id. */
export async function copyKit(cwd, args, files = {}) {
  const recipe = JSON.stringify([args, files])
  if (!originals.has(recipe)) originals.set(recipe, makeKit(args, files))
  cpSync(await originals.get(recipe), cwd, { recursive: true })
}
