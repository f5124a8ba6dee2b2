import assert from 'node:assert/strict'
import { test } from 'node:test'
import { putUploader } from 'snowfeed/files'

function connectionAnswering(error, rows) {
  const statements = []
  function execute({ sqlText, complete }) {
    statements.push(sqlText)
    complete(error, {}, rows)
  }
  return { statements, execute }
}

test('paths and stages are quoted, so that they stay text', { skip: process.platform === 'win32' }, async () => {
  const connection = connectionAnswering(undefined, [{ status: 'UPLOADED', target: 'staged.gz' }])
  const upload = putUploader(connection, `@DB.S."it's"/in/`)
  assert.equal(await upload.put("/a b/'; --\\/f.gz"), 'staged.gz')
  await upload.remove("f'.gz")
  assert.deepEqual(connection.statements, [
    `PUT 'file:///a b/''; --\\\\/f.gz' '@DB.S."it''s"/in' AUTO_COMPRESS = FALSE`,
    `REMOVE '@DB.S."it''s"/in/f''.gz'`,
  ])
})

test('SKIPPED counts as staged, and any other answer is a failure', async () => {
  const put = (...answer) => putUploader(connectionAnswering(...answer), 'STAGE').put('/f.gz')
  assert.equal(await put(undefined, [{ status: 'SKIPPED', target: 'f.gz' }]), 'f.gz')
  await assert.rejects(put(undefined, [{ status: 'ERROR' }]), /status ERROR/)
  await assert.rejects(put(undefined, []), /status/)
  await assert.rejects(put(new Error('denied')), /denied/)
})

test('a path that the driver would take as a pattern never reaches it', async () => {
  const connection = connectionAnswering()
  for (const path of ['/a*/f.gz', '/a?/f.gz']) await assert.rejects(putUploader(connection, 'S').put(path), /\* or \?/)
  assert.deepEqual(connection.statements, [])
})

test('a missing connection or stage is refused', () => {
  for (const args of [[], [{}, 'S'], [connectionAnswering()], [connectionAnswering(), '@']]) {
    assert.throws(() => putUploader(...args), { errorCode: 'ConfigError' })
  }
})
