import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { SIDE_BY_SIDE, startFiles } from '../support/files.mjs'

/** The text of the one file that these rows make, and what loads from it. A string is a row that is already JSON. */
async function writeCsv(t, rows, options) {
  const { open, uploads, emulator } = await startFiles(t)
  const channel = await open({ format: 'csv', ...options })
  const append = (row) => (typeof row === 'string' ? channel.appendJsonWithWait(row) : channel.appendRowWithWait(row))
  await Promise.all([...rows.map(append), channel.close()])
  assert.match(uploads[0].name, /\.csv\.gz$/)
  return { text: uploads[0].text, loaded: emulator.rows('EVENTS') }
}

describe('CSV files', SIDE_BY_SIDE, () => {
  test('null is bare and the empty string is quoted', async (t) => {
    const row = { a: null, b: '', c: 'null', d: '\\N' }
    assert.deepEqual(await writeCsv(t, [row]), { text: '"a","b","c","d"\n,"","null","\\N"\n', loaded: [row] })
  })

  test('a null in the only column is still a row', async (t) => {
    const rows = [{ a: null }, { a: '' }, { a: null }]
    assert.deepEqual((await writeCsv(t, rows)).loaded, rows)
  })

  test('quotes, commas, newlines and backslashes survive, in values and in names', async (t) => {
    const rows = ['"', 'a,b', 'a\nb', 'a\r\nb', 'ends in \\', '\\"', ' é😀 '].map((text) => ({
      'a"\n,\\': text,
      z: 'z',
    }))
    assert.deepEqual((await writeCsv(t, rows)).loaded, rows)
  })

  test('columnOrder comes first, and a key that first appears in a later row gets a column', async (t) => {
    const { text } = await writeCsv(t, [{ a: 1, b: 2 }, { late: 3 }], { columnOrder: ['b', 'unused', 'b'] })
    assert.equal(text, '"b","unused","a","late"\n2,,1,\n,,,3\n')
  })

  test('numbers keep their digits, and nested values are JSON', async (t) => {
    const { text } = await writeCsv(t, [{ n: 2n ** 70n, t: true, o: { a: ['"'] } }, '{ "n" : 1.10 , "t" : null }'])
    assert.equal(text, '"n","t","o"\n1180591620717411303424,true,"{""a"":[""\\""""]}"\n1.10,,\n')
  })

  test('a lone surrogate does not fail the file', async (t) => {
    assert.deepEqual((await writeCsv(t, ['{"\\ud800":"\\udc00"}'])).loaded, [{ '\ufffd': '\ufffd' }])
  })
})
