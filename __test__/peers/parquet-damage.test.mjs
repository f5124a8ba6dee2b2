// Parquet files that cannot be read are refused with their cause, and without any of their values.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { SEND } from '../cli/send-support.mjs'
import { emulatedProject } from '../support/cli.mjs'
import { isInstalled } from './installed.mjs'
import { writeParquet, writeWithArrow } from './parquet-files.mjs'
import { startSending } from './parquet-send.mjs'

const arrow =
  (table, options = '') =>
  (path) =>
    writeWithArrow(path, `pq.write_table(${table}, path, ${options})`)
const secrets = (options) => arrow(`pa.table({'v': [f'secret {i}' for i in range(37)]})`, options)

/** Writes a file, and then lets `change` edit its bytes or give others. */
const changed = (write, change) => async (path) => {
  await write(path)
  const bytes = readFileSync(path)
  writeFileSync(path, change(bytes) ?? bytes)
}

const footerOf = (bytes) => bytes.subarray(-8 - bytes.readUInt32LE(bytes.length - 8))

/** The footer has three counts of 37: the file's rows, the column's values and the group's rows. */
const withCounts = (...counts) =>
  changed(secrets(), (bytes) => {
    const footer = footerOf(bytes)
    let at = 0
    for (const count of counts) {
      // Thrift marks a 64-bit field with 0x16, and doubles its value.
      at = footer.indexOf(Buffer.of(0x16, 2 * 37), at) + 1
      footer[at] = 2 * count
    }
  })

const overwritten = (write, locate, text) =>
  changed(write, (bytes) => {
    bytes.write(text, locate(bytes), 'latin1')
  })
const fromEnd = (distance) => (bytes) => bytes.length - distance
const atFirstValue = (shift) => (bytes) => bytes.indexOf('secret 0') + shift
// The codec is the field after the column's name.
const atCodec = (bytes) => bytes.lastIndexOf('\x01v\x15') + 3

// Lists of two items and of one take turns, so each field's repetition levels are the bits 010, over and over.
const pairs = arrow(`pa.table({'v': [[{'a': 'secret', 'b': 1}] * n for n in [2, 1] * 8]})`, `compression='none'`)
const atLastLevels = (bytes) => bytes.lastIndexOf('\x92\x24\x49', undefined, 'latin1')

for (const [name, [write, message]] of Object.entries({
  'a missing end': [changed(secrets(), (bytes) => bytes.subarray(0, -20)), /truncated or still being written/],
  'a missing middle': [
    changed(secrets(), (bytes) => Buffer.concat([bytes.subarray(0, 30), footerOf(bytes)])),
    /damaged: its footer/,
  ],
  'another joined to it': [changed(secrets(), (bytes) => Buffer.concat([bytes, bytes])), /several Parquet files/],
  'a wrong footer length': [overwritten(secrets(), fromEnd(6), '\xff'), /footer is longer than the file/],
  'a garbled footer': [changed(secrets(), (bytes) => void footerOf(bytes).fill(0xff, 0, 30)), /footer cannot be read/],
  'a garbled page': [
    overwritten(secrets(`compression='gzip'`), () => 40, 'garbled'),
    /column "v" of row group 1 cannot be decoded/,
  ],
  'a value that overruns its page': [
    overwritten(secrets(`compression='none'`), atFirstValue(-2), '\x01'),
    /column "v" of row group 1 cannot be decoded/,
  ],
  'fields that disagree on the length of a list': [
    overwritten(pairs, atLastLevels, '\x94'),
    /column "v.list.element.b" of row group 1 cannot be decoded/,
  ],
  'a wrong checksum': [
    overwritten(secrets(`compression='none', write_page_checksum=True`), atFirstValue(0), 'S'),
    /fails its checksum/,
  ],
  'fewer rows than it says': [withCounts(38, 37, 38), /has fewer rows than the footer says/],
  'more rows than it says': [withCounts(36, 37, 36), /has more rows than the footer says/],
  'row counts that disagree': [withCounts(36), /do not add up/],
  'the mark of an encrypted footer': [overwritten(secrets(), fromEnd(4), 'PARE'), /is encrypted/],
  'the LZO codec': [overwritten(secrets(), atCodec, '\x06'), /compressed with LZO.*Export it again/],
  'names that differ in case': [arrow(`pa.table({'id': [1], 'ID': [2]})`), /"ID" differs from "id" only in case/],
  'a repeated name': [arrow(`pa.table([[1], [2]], names=['id', 'id'])`), /"id" appears twice/],
  'a VARIANT column': [(path) => writeParquet(path, `SELECT {'a': 'secret'}::VARIANT AS v`), /"v" .*VARIANT.*JSON/],
})) {
  test(`a Parquet file with ${name} is refused`, async (t) => {
    if (!isInstalled(t, 'pyarrow') || !isInstalled(t, 'duckdb')) return
    const send = await startSending(t)
    const { rows, problems } = await send(write)
    assert.deepEqual(rows, [])
    assert.equal(problems.length, 1)
    assert.match(problems[0].message, message)
    assert.doesNotMatch(problems[0].message, /secret/i)
  })
}

test('--exactly-once sends nothing from a file whose last page is damaged', async (t) => {
  if (!isInstalled(t, 'pyarrow')) return
  const { emulator, run, cwd } = await emulatedProject(t)
  const write = secrets(`compression='none', write_page_checksum=True, write_statistics=False, row_group_size=10`)
  await overwritten(write, (bytes) => bytes.indexOf('secret 36'), 'S')(join(cwd, 'file'))
  assert.match((await run([...SEND, '--exactly-once', 'file'])).stderr, /row group 4 fails its checksum/)
  assert.deepEqual(emulator.rows('EVENTS'), [])
})
