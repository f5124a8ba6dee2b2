import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { temporaryDirectory } from '../support/setup.mjs'
import { PAGES, ROOT } from '../support/snippets.mjs'

const [OLDEST] = /(?<=^rust-version = ")[\d.]+/m.exec(readFileSync(join(ROOT, 'Cargo.toml'), 'utf8'))
const skip = process.platform === 'win32' && 'needs a shell script'

test('a Rust that is too old is named, with the version to get', { skip }, (t) => {
  const PATH = temporaryDirectory(t)
  // As text, 1.9 would pass for later than 1.10.
  writeFileSync(join(PATH, 'cargo'), '#!/bin/sh\necho "cargo 1.9.0 (abcdef 2016-05-26)"\n', { mode: 0o755 })
  const { status, stderr } = spawnSync(process.execPath, [join(ROOT, 'scripts/build.mjs'), 'addon'], { env: { PATH } })
  assert.equal(status, 1)
  assert.ok(
    String(stderr).includes(`needs Rust ${OLDEST} or later, and the cargo on the PATH is 1.9.0. Run \`rustup update`),
    String(stderr),
  )
})

test('the docs give that same version', () => {
  const named = PAGES.flatMap(({ text }) => text.match(/(?<=Rust(?:\]\(\S+\))?\s)1\.\d+(?= or later)/g) ?? [])
  assert.deepEqual([...new Set(named)], [OLDEST])
})
