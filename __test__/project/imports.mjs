// Reads which source file depends on which.
import { posix } from 'node:path'
import ts from 'typescript'

/** Maps each path in `sources`, which maps paths to TypeScript, to the paths that it imports. Types count too. */
export function importGraph(sources) {
  function resolve(from, specifier) {
    const stem = posix.join(posix.dirname(from), specifier).replace(/\.[jt]s$/, '')
    return [`${stem}.ts`, posix.join(stem, 'index.ts')].filter((path) => sources.has(path)).slice(0, 1)
  }
  const importsOf = (path, text) =>
    ts
      .preProcessFile(text, true, true)
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .flatMap(({ fileName }) => resolve(path, fileName))
  return new Map([...sources].map(([path, text]) => [path, importsOf(path, text)]))
}

/** At least one cycle, as `a -> b -> a`, from every group of files that import each other. */
export function cyclesIn(graph) {
  const cycles = []
  const finished = new Set()
  function visit(file, path) {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(' -> '))
    else if (!finished.has(file)) {
      for (const imported of new Set(graph.get(file))) visit(imported, [...path, file])
      finished.add(file)
    }
  }
  for (const file of graph.keys()) visit(file, [])
  return cycles
}

const RUST_PROSE = new RegExp(
  [/\/\/.*/, /\/\*[\s\S]*?\*\//, /\bb?r(#*)"[\s\S]*?"\1/, /"(?:\\[\s\S]|[^"\\])*"/, /'(?:\\.|[^'\\])'/]
    .map(({ source }) => source)
    .join('|'),
  'g',
)

/** Rust without its comments, strings and characters. */
export const rustCode = (text) => text.replace(RUST_PROSE, ' ')

/** The first name of each path that `text` starts with: one for `a::b`, and several for `{a, b::{c, d}}`. */
function firstNames(text) {
  if (!text.startsWith('{')) return text.match(/^(?:\w+|\*)/) ?? []
  const names = []
  let [depth, isFirst] = [0, false]
  for (const [token] of text.matchAll(/\w+|[{},*]/g)) {
    if (token === '{') depth++
    else if (token === '}') depth--
    else if (token !== ',' && isFirst) names.push(token)
    if (depth === 0) break
    isFirst = depth === 1 && (token === '{' || token === ',')
  }
  return names
}

/** What the Rust file at `path`, relative to src/, names in the crate's root. `modules` are the top-level modules. */
export function rootNamesIn(path, text, modules) {
  const code = rustCode(text)
  const namesAfter = (pattern) =>
    [...code.matchAll(pattern)].flatMap((match) => firstNames(code.slice(match.index + match[0].length)))
  const depth = path.replace(/\/mod\.rs$/, '').split('/').length
  // Inside an inline module the same `super::` stops short of the root, so only a top-level module's name counts.
  const throughSuper = namesAfter(new RegExp(`\\b(?:super::){${depth},}`, 'g')).filter((name) => modules.includes(name))
  return [...new Set([...namesAfter(/\bcrate::\s*/g), ...throughSuper])]
}
