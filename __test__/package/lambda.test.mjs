// Builds each zip of docs/serverless.md with the page's own commands, and runs what is in it as Lambda would.
import assert from 'node:assert/strict'
import { cpSync } from 'node:fs'
import { basename, delimiter, join } from 'node:path'
import { test } from 'node:test'
import { runScript } from '../support/child.mjs'
import { emulate, outage } from '../support/setup.mjs'
import { filesOf, snippetOf, writeFiles } from '../support/snippets.mjs'
import { emptyFolder, ROOT, run, TARBALL, WITHOUT_RUST } from './support.mjs'

const PAGE = 'docs/serverless.md'
const RUNTIME = new URL('../support/programs/lambda-runtime.mjs', import.meta.url)
const PLAIN = snippetOf(PAGE, 'npm install --omit=dev')
const BUNDLED = `${PLAIN}rm function.zip\n${snippetOf(PAGE, 'npx esbuild').replace('npx ', '')}`

function unzippedFunction(commands) {
  const [project, task] = [emptyFolder(), emptyFolder()]
  cpSync(TARBALL, join(project, basename(TARBALL)))
  writeFiles(project, { 'handler.mjs': filesOf(PAGE)['handler.mjs'] })
  run(project, 'sh', ['-ec', commands], { PATH: join(ROOT, 'node_modules/.bin') + delimiter + WITHOUT_RUST.PATH })
  run(task, 'unzip', ['-q', join(project, 'function.zip')])
  return task
}

for (const [name, commands] of Object.entries({ 'as it is': PLAIN, 'bundled as an ES module': BUNDLED })) {
  test(`the Lambda handler, ${name}, stores rows through freezes, a refused sign-in and an outage`, async (t) => {
    const [task, emulator] = [unzippedFunction(commands), await emulate(t)]
    const { url, account, user, private_key } = emulator.properties
    const env = {
      SNOWFLAKE_URL: url,
      SNOWFLAKE_ACCOUNT: account,
      SNOWFLAKE_USER: user,
      SNOWFLAKE_PRIVATE_KEY: private_key,
    }
    const { child, nextMessage } = runScript(t, RUNTIME, { args: [join(task, 'handler.mjs')], env })
    async function invoke(id, amount = 1) {
      child.kill('SIGCONT')
      child.send({ event: { id, amount } })
      const result = await nextMessage()
      child.kill('SIGSTOP')
      return result.error
    }

    const accept = emulator.fault({ on: 'all', status: 401, times: Infinity })
    assert.equal(await invoke('refused'), 'SfApiAuthError')
    accept()
    assert.deepEqual([await invoke('a'), await invoke('bad', 'free')], [undefined, 'InvalidArgument'])
    const recover = outage(emulator)
    assert.equal(await invoke('down'), 'HttpRetriesExhaustedError')
    recover()
    assert.equal(await invoke('b'), undefined)
    assert.deepEqual(
      emulator.rows('ORDERS').map((row) => row.ORDER_ID),
      ['a', 'b'],
    )
  })
}
