import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { assertRefused, connect, elasticPath, ndjson, send, start, tablePath } from './rest.mjs'

const BODY_LIMIT_BYTES = 4_194_304
const UNCOMPRESSED_LENGTH = 'x-snowflake-uncompressed-content-length'

const rowOfBytes = (bytes) => ndjson({ A: 'x'.repeat(bytes - ndjson({ A: '' }).length) })

/** One zstd frame with one raw block, for text under 256 bytes. Node 20 has no zstd encoder. */
function zstdFrame(text) {
  const content = Buffer.from(text)
  const header = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0x20, content.length, 0, 0, 0])
  header.writeUIntLE((content.length << 3) | 1, 6, 3)
  return Buffer.concat([header, content])
}

test('rows come back in order of arrival, parsed or exactly as sent', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const reply = await append('\n{"N": 12345678901234567890}\r\n \t\r\n{"S":"❄"}\n\n')
  await append('{"S":"❄"}\n')

  assert.deepEqual(JSON.parse(reply.text), { message: 'OK', status_code: 0, next_continuation_token: '0_0' })
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }), ['{"N": 12345678901234567890}', '{"S":"❄"}', '{"S":"❄"}'])
  assert.deepEqual(emulator.rows('EVENTS').slice(1), [{ S: '❄' }, { S: '❄' }])
  assert.deepEqual(emulator.rows('UNUSED'), [])
})

for (const [encoding, compress] of Object.entries({ gzip: gzipSync, zstd: zstdFrame })) {
  test(`a ${encoding} body is stored only if it is whole and of the declared length`, async (t) => {
    const emulator = await start(t)
    const { append } = await connect(emulator)
    const text = ndjson({ S: '❄' }, { N: 2 })
    const body = compress(text)
    const headers = { 'content-encoding': encoding }
    const declaring = (length) => ({ headers: { ...headers, [UNCOMPRESSED_LENGTH]: length } })

    assertRefused(await append(body, declaring(text.length)), 400, 'INVALID_REQUEST', /does not match/)
    assertRefused(await append(body.subarray(0, -8), { headers }), 400, 'INVALID_REQUEST', /not valid/)
    assertRefused(await append(text, { headers }), 400, 'INVALID_REQUEST', /not valid/)
    assert.deepEqual(emulator.rows('EVENTS'), [])

    await append(body, declaring(Buffer.byteLength(text)))
    await append(body, { headers })
    assert.deepEqual(emulator.rows('EVENTS'), [{ S: '❄' }, { N: 2 }, { S: '❄' }, { N: 2 }])
  })
}

test('a body that is not NDJSON is refused whole, without being quoted', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const bodies = [
    ['{"A":1}\n\n{"private":}\n', /Line 3 is not/],
    ['[{"A":"private"}]\n', /Line 1 is not/],
    ['null\n', /Line 1 is not/],
    ['{"A":1}{"A":2}\n', /Line 1 is not/],
    ['{\n"A":1}\n', /Line 1 is not/],
    ['{"A":1}\n{"A":2}', /Line 2 does not end/],
    [Buffer.from('{"A":"\xff"}\n', 'latin1'), /UTF-8/],
    ['\n', /no rows/],
  ]
  for (const [body, message] of bodies) {
    const reply = await append(body)
    assertRefused(reply, 400, 'INVALID_REQUEST', message)
    assert.doesNotMatch(reply.text, /private/)
  }
  assert.deepEqual(emulator.rows('EVENTS'), [])
})

test('wrong headers and offset parameters are refused', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const row = ndjson({ A: 1 })
  for (const accept of [undefined, 'text/html'])
    assertRefused(await append(row, { headers: { accept } }), 400, '391902')
  const mistakes = [
    [{ headers: { 'content-type': 'text/plain' } }, /Content-Type/],
    [{ headers: { 'content-encoding': 'br' } }, /Content-Encoding/],
    [{ path: `${tablePath('EVENTS')}?endOffsetToken=1` }, /endOffsetToken/],
  ]
  for (const [options, message] of mistakes) assertRefused(await append(row, options), 400, 'INVALID_REQUEST', message)
  assert.deepEqual(emulator.rows('EVENTS'), [])
  assert.equal((await append(row, { headers: { accept: '*/*' } })).status, 200)
})

test('the body limit is exact and applies after compression', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const tooLarge = rowOfBytes(BODY_LIMIT_BYTES + 1)
  assertRefused(await append(tooLarge), 413, 'REQUEST_BODY_TOO_LARGE')
  assert.equal(emulator.requests.at(-1).rowCount, 1)
  assert.equal(emulator.rows('EVENTS').length, 0)

  await append(rowOfBytes(BODY_LIMIT_BYTES))
  await append(gzipSync(tooLarge), { headers: { 'content-encoding': 'gzip' } })
  assert.equal(emulator.rows('EVENTS').length, 2)
})

test('names resolve as SQL identifiers, and each pipe feeds its table', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const paths = [
    tablePath('events'),
    tablePath('"EVENTS"'),
    elasticPath('Events-streaming'),
    tablePath('"events"'),
    elasticPath('"events-STREAMING"'),
    tablePath('"a.b/""c"" ❄"'),
    elasticPath('cleaned'),
    tablePath('EVENTS').replace('PUBLIC', 'other'),
  ]
  for (const [ID, path] of paths.entries()) await append(ndjson({ ID }), { path })

  const ids = (table) => emulator.rows(table).map((row) => row.ID)
  assert.deepEqual(ids('Events'), [0, 1, 2, 7])
  assert.deepEqual(ids('db.public.events'), [0, 1, 2])
  assert.deepEqual(ids('OTHER_DB.PUBLIC.EVENTS'), [])
  assert.deepEqual(ids('"events"'), [3, 4])
  assert.deepEqual(ids('DB."PUBLIC"."a.b/""c"" ❄"'), [5])
  assert.deepEqual(ids('CLEANED'), [6])
})

test('malformed names are refused', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  for (const path of [elasticPath('"events"-STREAMING'), tablePath('""'), tablePath('T').replace('DB', '%ff')]) {
    assertRefused(await append(ndjson({ A: 1 }), { path }), 400, 'INVALID_REQUEST')
  }
  for (const table of ['', 'A.B.C.D', 'A..B', '"open', undefined]) assert.throws(() => emulator.rows(table), TypeError)
})

test('status is 404 until an append or :pipe-info creates the default pipe', async (t) => {
  const { append, status, pipeInfo } = await connect(await start(t))
  const elasticStatus = async (pipe) => JSON.parse((await status(pipe)).text).channel_statuses.ELASTIC
  assertRefused(await status('events-STREAMING'), 404, 'ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED')

  await pipeInfo('events-STREAMING')
  assert.equal((await elasticStatus('events-STREAMING')).rows_inserted, 0)

  await append(ndjson({ A: 1 }, { A: 2 }), { path: tablePath('other') })
  const { pipe_name, channel_status_code, rows_inserted, rows_parsed } = await elasticStatus('other-STREAMING')
  assert.deepEqual([pipe_name, channel_status_code, rows_inserted, rows_parsed], ['OTHER-STREAMING', 'SUCCESS', 2, 2])
})

test('status leaves out unknown channels and needs a list of names', async (t) => {
  const { status } = await connect(await start(t))
  assert.deepEqual(JSON.parse((await status('CUSTOM', ['elastic', 'other'])).text), { channel_statuses: {} })
  assertRefused(await status('CUSTOM', 'ELASTIC'), 400, 'INVALID_REQUEST', /channel_names/)
})

test('a call that is not emulated says so', async (t) => {
  const emulator = await start(t)
  assertRefused(await send(emulator, 'GET', tablePath('EVENTS')), 404, 'NOT_EMULATED')
  assert.equal(emulator.requests[0].kind, 'other')
})

test('requests are recorded without their bodies', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const body = gzipSync(ndjson({ A: 1 }, { A: 2 }))
  const path = tablePath('"a b"')
  const sentAtMs = performance.now()
  await append(body, { path: `${path}?requestId=a%20b&retryCount=1`, headers: { 'Content-Encoding': 'gzip' } })

  assert.deepEqual(
    emulator.requests.map(({ kind }) => kind),
    ['hostname', 'token', 'append'],
  )
  const { headers, receivedAtMs, ...rest } = emulator.requests[2]
  const query = { requestId: 'a b', retryCount: '1' }
  assert.deepEqual(rest, {
    kind: 'append',
    method: 'POST',
    path,
    query,
    bodyBytes: body.length,
    rowCount: 2,
    status: 200,
  })
  assert.equal(headers['content-encoding'], 'gzip')
  assert.ok(sentAtMs <= receivedAtMs && receivedAtMs <= performance.now())
})
