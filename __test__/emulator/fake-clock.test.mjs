import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runScript } from '../support/child.mjs'

for (const args of [
  ['everything', '2024-01-01', 'before it loads'],
  ['everything', '2099-01-01', 'before it starts'],
  ['everything', '2024-01-01', 'after it starts'],
  ['node:test', '2099-01-01', 'before it loads'],
  ['node:test', '2024-01-01', 'after it starts'],
]) {
  test(`the emulator keeps the real time with fake timers (${args.join(', ')})`, async (t) => {
    const { code, stdout, stderr } = await runScript(t, new URL('fake-clock-program.mjs', import.meta.url), { args })
      .exited
    assert.deepEqual([code, stdout], [0, 'done\n'], stderr)
  })
}
