// This file checks that snippets compile. They run in peers/docs-snippets.test.mjs, and SQL is in peers/docs-sql.test.mjs.
import assert from 'node:assert/strict'
import { execFile, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import ts from 'typescript'
import { temporaryDirectory } from '../support/setup.mjs'
import { deadLinks, filesOf, PAGES, ROOT, SNIPPETS, snippetsIn, writeFiles } from '../support/snippets.mjs'

// What a fragment may take as given.
const GIVEN = `
declare module 'snowflake-sdk'
declare module 'express'
declare module 'fastify'
declare module 'pino'
declare module 'kafkajs'
declare module '@platformatic/kafka'
declare const consumer: import('snowfeed/kafka').KafkaSinkOptions['consumer']
declare const producer: { send(record: object): Promise<unknown> }
declare module 'winston'
declare module 'prom-client'
declare module '@opentelemetry/api'
declare const collector: import('snowfeed/collector').Collector
declare const snowflake: import('snowfeed').Connection
declare const channel: import('snowfeed').StreamingIngestElasticChannel
declare const emulator: import('snowfeed/emulator').Emulator
declare const connection: import('snowfeed/files').SqlConnection
declare const orders: object[]
declare const Orders: import('snowfeed').TableDefinition
`

function projectUsingSnowfeed(t) {
  const dir = temporaryDirectory(t)
  mkdirSync(join(dir, 'node_modules'))
  symlinkSync(ROOT, join(dir, 'node_modules/snowfeed'), 'junction')
  return dir
}

test('every snippet is in a language that is checked', () => {
  const checked = ['', 'js', 'ts', 'json', 'sh', 'dockerfile', 'sql', 'yaml']
  assert.deepEqual(
    SNIPPETS.filter(({ language }) => !checked.includes(language)),
    [],
  )
})

test('JavaScript and TypeScript snippets compile against the public types', (t) => {
  const dir = projectUsingSnowfeed(t)
  const files = snippetsIn('js', 'ts').map(({ page, where, file, language, code }) => {
    const name = join(page, file ?? `line-${where.split(':')[1]}.m${language}`)
    writeFiles(dir, { [name]: code })
    return join(dir, name)
  })
  writeFiles(dir, { 'given.d.ts': GIVEN, 'package.json': '{ "type": "module" }' })
  const compilerOptions = {
    allowJs: true,
    checkJs: true,
    noEmit: true,
    skipLibCheck: true,
    strictNullChecks: true,
    module: 'node16',
    target: 'es2022',
  }
  const { options } = ts.convertCompilerOptionsFromJson(
    { ...compilerOptions, types: ['node'], typeRoots: [join(ROOT, 'node_modules/@types')] },
    dir,
  )
  const problems = ts.getPreEmitDiagnostics(ts.createProgram([...files, join(dir, 'given.d.ts')], options))
  assert.ok(files.length > 5)
  assert.deepEqual(
    problems.map(({ file, messageText }) => `${file?.fileName}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`),
    [],
  )
})

test("the README's first program lands its row", async (t) => {
  const cwd = projectUsingSnowfeed(t)
  writeFiles(cwd, filesOf('README.md'))
  const { stdout } = await promisify(execFile)(process.execPath, ['first.mjs'], { cwd })
  assert.equal(stdout, "[ { ORDER_ID: 'a1', AMOUNT: 9.99 } ]\n")
})

test('JSON snippets parse', () => {
  for (const { where, code } of snippetsIn('json')) assert.doesNotThrow(() => JSON.parse(code), where)
})

test('shell snippets parse, and name only scripts, flags and files that exist', () => {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  const surface = readFileSync(join(ROOT, '__test__/fixtures/surface.txt'), 'utf8').split(/\r?\n/)
  for (const { where, language, code } of snippetsIn('sh', 'dockerfile')) {
    const input = language === 'sh' ? code : Array.from(code.matchAll(/^RUN (.*)$/gm), ([, line]) => line).join('\n')
    assert.equal(spawnSync('bash', ['-n'], { input, encoding: 'utf8' }).stderr, '', where)
    for (const [, script] of input.matchAll(/npm run ([\w:-]+)/g)) assert.ok(script in scripts, `${where}: ${script}`)
    for (const [path] of input.matchAll(/(?<![\w/])(?:scripts|examples|benchmark|__test__)\/[\w./-]+/g)) {
      assert.ok(existsSync(join(ROOT, path)), `${where}: ${path}`)
    }
    for (const [, command, rest] of input.matchAll(/npx snowfeed ((?:spool )?\w+)([^#|\n]*)/g)) {
      for (const flag of ['--help', ...(rest.match(/--[a-z-]+/g) ?? [])]) {
        assert.ok(surface.includes(`flag ${command} ${flag}`), `${where}: ${command} ${flag}`)
      }
    }
  }
})

test('every link within the project leads to a file and a heading', () => {
  assert.deepEqual(
    deadLinks(
      ROOT,
      PAGES.map(({ page }) => page),
    ),
    [],
  )
})

test("the README lists every users' page, and CONTRIBUTING.md every contributors' page", () => {
  const [readme, contributing, ...others] = PAGES
  for (const { page } of others) {
    const index = page.startsWith('docs/contributing/') ? contributing : readme
    assert.ok(index.text.includes(`(${page})`), `${page} is not in ${index.page}`)
  }
})
