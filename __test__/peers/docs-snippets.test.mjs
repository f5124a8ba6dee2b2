// Every JavaScript and TypeScript snippet of the docs runs: here, or in a test of its own.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { transformSync } from 'esbuild'
import { ROOT, snippetsIn } from '../support/snippets.mjs'
import { projectOfPage } from './docs-project.mjs'
import { isolatedTests } from './isolated.mjs'

const GIVENS = fileURLToPath(new URL('docs-givens.mjs', import.meta.url))

/** The snippets that need a server or a client around them, by their page and their text, and the test that runs them. */
const RUN_ELSEWHERE = [
  ['README.md', '', 'package/readme'],
  ['docs/web-service.md', '', 'peers/web-service'],
  ['docs/serverless.md', '// handler.mjs', 'package/lambda'],
  ['docs/serverless.md', '', 'peers/next'],
  ['docs/clickstream.md', 'export const POST', 'peers/next'],
  ['docs/clickstream.md', "from 'express'", 'peers/frameworks'],
  ['docs/clickstream.md', "from 'fastify'", 'peers/frameworks'],
  ['docs/kafka.md', "from 'kafkajs'", 'peers/kafka-example'],
  ['docs/kafka.md', "from '@platformatic/kafka'", 'peers/kafka-example'],
  ['docs/logs.md', '', 'peers/loggers'],
]

async function assertRuns(t, { page, file, language, code }) {
  const { cwd, write } = await projectOfPage(t, page)
  write('snippet.mjs', transformSync(code, { loader: language }).code)
  const args = file?.includes('.test.') ? ['--test', file] : [GIVENS, 'snippet.mjs']
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8', timeout: 60_000 })
  assert.equal(status, 0, stdout + stderr)
  // One snippet shows a row being rejected, which is logged.
  if (!code.includes('rejectedRows')) assert.doesNotMatch(stderr, /(WARN|ERROR) snowfeed/)
  for (const [, shown] of code.matchAll(/console\.log\(.*\) \/\/ (.*)/g)) assert.ok(stdout.includes(shown), stdout)
}

function assertHasTest(page, name) {
  assert.ok(
    readFileSync(join(ROOT, `__test__/${name}.test.mjs`), 'utf8').includes(`'${page}'`),
    `${name} leaves out ${page}`,
  )
}

const scenarios = snippetsIn('js', 'ts').flatMap((snippet) => {
  const [, , test] = RUN_ELSEWHERE.find(([page, text]) => page === snippet.page && snippet.code.includes(text)) ?? []
  if (test) assertHasTest(snippet.page, test)
  return test ? [] : [[`the snippet at ${snippet.where} runs, and prints what it says`, (t) => assertRuns(t, snippet)]]
})
await isolatedTests(import.meta.url, 'frameworks', Object.fromEntries(scenarios))
