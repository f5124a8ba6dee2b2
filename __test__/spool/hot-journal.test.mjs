import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { runCli } from '../support/cli.mjs'
import { temporaryDirectory } from '../support/setup.mjs'
import { BOUNDED, unpackFixture } from '../support/spool.mjs'

const [PAGE, SECTOR, LEAF] = [4096, 512, 9]

function unpack(t) {
  const dir = temporaryDirectory(t)
  unpackFixture('spool-1-large.json', dir)
  const path = join(dir, 'spool.db')
  return { dir, path, bytes: readFileSync(path) }
}

/** A SQLite rollback journal that restores one page. */
function journalOf(database, number) {
  const page = database.subarray((number - 1) * PAGE, number * PAGE)
  const journal = Buffer.alloc(SECTOR + 4 + PAGE + 4)
  journal.write('d9d505f920a163d7', 'hex')
  for (const [index, field] of [1, 0, database.length / PAGE, SECTOR, PAGE].entries()) {
    journal.writeUInt32BE(field, 8 + 4 * index)
  }
  let checksum = 0
  for (let at = PAGE - 200; at > 0; at -= 200) checksum += page[at]
  journal.writeUInt32BE(number, SECTOR)
  page.copy(journal, SECTOR + 4)
  journal.writeUInt32BE(checksum, SECTOR + 4 + PAGE)
  return journal
}

test('an export has the rows of a spool.db whose last write a crash cut short', BOUNDED, async (t) => {
  const { dir, path, bytes } = unpack(t)
  writeFileSync(`${path}-journal`, journalOf(bytes, LEAF))
  writeFileSync(path, bytes.fill(0, (LEAF - 1) * PAGE, LEAF * PAGE))
  const { code, stdout, stderr } = await runCli(['spool', 'export', dir])
  assert.deepEqual([code, stdout.trim().split('\n').length], [0, 60], stderr)
})

test('an export does not repair a spool.db whose header wrongly asks for a write-ahead log', BOUNDED, async (t) => {
  const { dir, path, bytes } = unpack(t)
  writeFileSync(path, bytes.fill(2, 18, 20))
  const { code, stdout, stderr } = await runCli(['spool', 'export', dir])
  assert.deepEqual([code, stdout.trim().split('\n').length], [0, 60], stderr)
  assert.ok(readFileSync(path).equals(bytes))
})
