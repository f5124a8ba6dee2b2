import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { test } from 'node:test'
import { promisify } from 'node:util'

test('temporary files go at exit even if each test file has its own process object, as under Jest', async () => {
  const source = `
    const path = require.resolve('snowfeed/emulator')
    const load = vm.compileFunction(fs.readFileSync(path, 'utf8'), ['module', 'require', 'process'])
    async function testFile() {
      const copy = { exports: {} }
      load(copy, require, Object.assign(Object.create(process), { on() {}, once() {} }))
      const emulator = await copy.exports.startEmulator()
      console.log(emulator.properties.spcs_token_path)
      await emulator.close()
    }
    testFile().then(testFile)`
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', source], { cwd: new URL('.', import.meta.url) })
  assert.deepEqual(stdout.trim().split('\n').map(existsSync), [false, false])
})
