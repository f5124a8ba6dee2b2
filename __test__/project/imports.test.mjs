// Imports run one way, and the state machines touch no clock, runtime or disk. See docs/contributing/architecture.md.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join, sep } from 'node:path'
import { describe, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { cyclesIn, importGraph, rootNamesIn, rustCode } from './imports.mjs'

const SRC = fileURLToPath(new URL('../../src', import.meta.url))

/** A module may name only itself and those after it. */
const LAYERS = [
  'binding',
  'connection',
  'reader',
  'sinks',
  'snowflake',
  'spool',
  'pipeline',
  'net',
  'telemetry',
  'core',
]

/** A path that ends in a slash stands for every file in that folder. */
const PURE = [
  'core/retry.rs',
  'net/breaker.rs',
  ...['batcher', 'sender', 'throttle', 'unordered', 'watermark'].map((name) => `pipeline/${name}.rs`),
  'reader/',
  'spool/machine/',
  'sinks/named/machine/',
  'sinks/named/log.rs',
  'sinks/named/pacer.rs',
]
const IMPURE = /\b(?:Instant|SystemTime)::now\b|\.elapsed\(\)|\btokio\b|\bstd::(?:\{[^;]*?)?\bfs\b/g

function sourcesEndingIn(extension) {
  const paths = readdirSync(SRC, { recursive: true }).filter((path) => path.endsWith(extension))
  return new Map(paths.map((path) => [path.replaceAll(sep, '/'), readFileSync(join(SRC, path), 'utf8')]))
}

const rustFiles = [...sourcesEndingIn('.rs')].filter(([path]) => path !== 'lib.rs')
const layerOf = (path) => path.split(/[/.]/)[0]

test('no TypeScript files import each other in a cycle, even for types', () => {
  const graph = importGraph(sourcesEndingIn('.ts'))
  assert.ok(graph.get('js/index.ts').length > 0)
  assert.deepEqual(cyclesIn(graph), [])
})

test('every top-level Rust module has its place in the order', () => {
  assert.deepEqual(new Set(rustFiles.map(([path]) => layerOf(path))), new Set(LAYERS))
})

test('a Rust module names only the modules below it', () => {
  const upward = rustFiles.flatMap(([path, text]) => {
    const allowed = LAYERS.slice(LAYERS.indexOf(layerOf(path)))
    return rootNamesIn(path, text, LAYERS)
      .filter((name) => !allowed.includes(name))
      .map((name) => `${path} names crate::${name}`)
  })
  assert.deepEqual(upward, [])
})

test('only the binding names napi', () => {
  const users = rustFiles.filter(([, text]) => /\bnapi(_derive|_sys)?\b/.test(rustCode(text)))
  assert.deepEqual([...new Set(users.map(([path]) => layerOf(path)))], ['binding'])
})

test('the state machines use no clock, runtime or disk', () => {
  const problems = PURE.flatMap((pure) => {
    const files = rustFiles.filter(([path]) => (pure.endsWith('/') ? path.startsWith(pure) : path === pure))
    if (files.length === 0) return [`${pure} does not exist`]
    return files.flatMap(([path, text]) => [...new Set(rustCode(text).match(IMPURE))].map((use) => `${path}: ${use}`))
  })
  assert.deepEqual(problems, [])
})

describe('the checks themselves', () => {
  test('find a cycle through a type import, a re-export and an index file', () => {
    const sources = new Map([
      ['a.ts', "import type { B } from './b'\nimport 'node:fs'"],
      ['b/index.ts', "export * from './c.js'"],
      ['b/c.ts', "export type C = import('../a').A"],
      ['d.ts', "import './a'\nimport './b'"],
    ])
    assert.deepEqual(cyclesIn(importGraph(sources)), ['a.ts -> b/index.ts -> b/c.ts -> a.ts'])
  })

  test('read plain, grouped and relative Rust paths, and skip comments and strings', () => {
    const text = `
      use crate::{core::{Error, retry}, net as network,
        spool::Spool};
      use super::super::sinks::Sink;
      use super::connection::Sibling;
      // crate::binding
      pub(crate) fn f<'a>(quote: char) { g('"', crate::pipeline::X, "crate::binding", r#""crate::binding""#) }`
    assert.deepEqual(rootNamesIn('net/http.rs', text, LAYERS), ['core', 'net', 'spool', 'pipeline', 'sinks'])
  })
})
