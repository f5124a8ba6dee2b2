// The addon scans text in blocks of 16 with vector instructions, which differ by processor. So each character that needs
// care is tried at each place in a block, and across the blocks' edges.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { emulatedProject } from '../support/cli.mjs'
import { range, start } from '../support/setup.mjs'

const LENGTH = 50
// The low bytes of U+0122, U+015C and U+8041 are a quote, a backslash and a letter.
const CHARACTERS = [...'\0\n\x1f "\\\x7f\x80\xff\u0122\u015c\u7fff\u8041\uffff😀']
const placed = (character) => range(LENGTH).map((at) => 'a'.repeat(at) + character + 'b'.repeat(LENGTH - 1 - at))

// A last character beyond Latin-1 makes V8 store the whole string in two bytes a character.
const ROWS = CHARACTERS.flatMap(placed).flatMap((text) => [{ text }, { text: `${text}語` }, { [text]: 1 }])
const LINES = ROWS.map((row) => JSON.stringify(row))

test('a row is escaped as JSON.stringify escapes it', async (t) => {
  const { channel, lines } = await start(t)
  await channel.appendRowsWithWait(ROWS)
  assert.deepEqual(lines().sort(), LINES.toSorted())
})

test('JSON text passes unchanged, as a string and as bytes', async (t) => {
  const { channel, lines } = await start(t)
  await Promise.all(LINES.flatMap((line) => [line, Buffer.from(line)]).map((json) => channel.appendJsonWithWait(json)))
  assert.deepEqual(lines().sort(), [...LINES, ...LINES].sort())
})

test('the command sends those lines, and refuses each one with a bare control character or invalid UTF-8', async (t) => {
  const { emulator, write, run } = await emulatedProject(t)
  const bad = [...'\0\t\x1f\x80\xff'].flatMap(placed).map((text) => Buffer.from(`{"text":"${text}"}\n`, 'latin1'))
  write('rows.ndjson', Buffer.concat([Buffer.from(`${LINES.join('\n')}\n`), ...bad]))
  const { code, stdout } = await run(['send', '--table', 'D.S.T', '--json', 'rows.ndjson'])
  assert.deepEqual([code, JSON.parse(stdout).problemCount], [1, bad.length], stdout)
  assert.deepEqual(emulator.rows('T', { raw: true }).sort(), LINES.toSorted())
})
