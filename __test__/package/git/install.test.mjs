// Installs the last commit, not the work tree. Set CARGO_TARGET_DIR to reuse compiled dependencies.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { assertLands, failureOf, newApp, ROOT, run, WITHOUT_RUST } from '../support.mjs'

const INSTALL = ['install', '--no-audit', `git+${pathToFileURL(ROOT).href.replace(/\/$/, '')}`]

test('a git install without cargo says so, and what to do', () => {
  assert.match(
    failureOf(newApp(), 'npm', INSTALL, WITHOUT_RUST),
    /needs Rust [\d.]+ or later, and no working cargo.*rustup/,
  )
})

test('a git install builds from source, and rows land', () => {
  const app = newApp()
  run(app, 'npm', INSTALL)
  assertLands(app, 'main.cjs')
  assertLands(app, 'main.mjs')
})
