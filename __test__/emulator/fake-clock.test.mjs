import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runScript } from '../support/child.mjs'
import { startTable } from './table.mjs'
import { openWriter } from './writer.mjs'

for (const args of [
  ['everything', '2024-01-01', 'before it loads'],
  ['everything', '2099-01-01', 'before it starts'],
  ['everything', '2024-01-01', 'after it starts'],
  ['node:test', '2099-01-01', 'before it loads'],
  ['node:test', '2024-01-01', 'after it starts'],
]) {
  test(`the emulator works with fake timers (${args.join(', ')})`, async (t) => {
    const { code, stdout, stderr } = await runScript(t, new URL('fake-clock-program.mjs', import.meta.url), { args })
      .exited
    assert.deepEqual([code, stdout], [0, 'done\n'], stderr)
  })
}

test('moving fake timers forward hurries a commit', async (t) => {
  const { emulator, client } = await startTable(t, { ID: 'INT' }, { commitDelayMs: 60_000 })
  const writer = await openWriter(client, 'C')
  const timers = []
  t.mock.method(globalThis, 'setTimeout', (action, delayMs) => ({ id: timers.push({ action, delayMs }) }))
  await writer.write(1)
  assert.deepEqual(emulator.rows('EVENTS'), [])
  for (const { action, delayMs } of timers) if (delayMs === 60_000) action()
  assert.deepEqual(emulator.rows('EVENTS'), [{ id: 1 }])
})
