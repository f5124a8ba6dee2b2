// Users read these files in their editors.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import ts from 'typescript'
import { ROOT } from '../support/snippets.mjs'

/** These only serve the compiler. They describe other libraries' objects, or are tables from which types are derived. */
const HELPERS = ['NumberObject', 'TemporalValue', 'NAMES', 'COLUMNS']

const isMember = (node) => (ts.isTypeElement(node) || ts.isClassElement(node)) && !ts.isIndexSignatureDeclaration(node)
const isExported = (node) => node.modifiers?.some(({ kind }) => kind === ts.SyntaxKind.ExportKeyword)

function* problemsIn(node, path) {
  const name = node.name?.getText()
  if (HELPERS.includes(name) || name === '#private') return
  const here = name ? `${path} ${name}` : path
  if ((isMember(node) || isExported(node)) && !node.jsDoc) yield `${here} has no TSDoc`
  if (node.kind === ts.SyntaxKind.AnyKeyword) yield `${here} is any`
  const children = []
  ts.forEachChild(node, (child) => void children.push(child))
  for (const child of children) yield* problemsIn(child, here)
}

test('every export and every public field has TSDoc, and none is any', () => {
  const files = readdirSync(ROOT).filter((name) => name.endsWith('.d.ts'))
  const parsed = (name) =>
    ts.createSourceFile(name, readFileSync(join(ROOT, name), 'utf8'), ts.ScriptTarget.Latest, true)
  assert.ok(files.includes('index.d.ts'))
  assert.deepEqual(
    files.flatMap((name) => [...problemsIn(parsed(name), name)]),
    [],
  )
})
