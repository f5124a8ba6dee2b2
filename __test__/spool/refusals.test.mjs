import assert from 'node:assert/strict'
import { mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { captureLogs, listen, MIB, numbered, range, rejection, until, watch } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import {
  BAD_ROWS,
  BOUNDED,
  bulky,
  deadLetters,
  errorsIn,
  FLUSH_MS,
  ndjson,
  spoolAll,
  startSpool,
} from '../support/spool.mjs'

const reasonsIn = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

describe('the dead-letter file', BOUNDED, () => {
  for (const [name, fault] of Object.entries({
    "a 400 with one of Snowflake's codes": BAD_ROWS,
    'a 422 with such a code': { ...BAD_ROWS, status: 422 },
    'a 400 whose message names a row': { status: 400, body: { message: 'Row 1 has no value for the column ID.' } },
  })) {
    test(`takes the rows of ${name} as they were, and later rows land`, async (t) => {
      const { emulator, dir, open, drain, ids } = await startSpool(t)
      const { client, channel } = await open()
      const heard = listen(channel)
      const rows = [{ id: 0, text: 'two\nlines, é' }, { id: 1 }]
      emulator.fault(fault)
      const error = await rejection(channel.appendRowsWithWait(rows, 'token'))
      assert.equal(error.outcome, 'not-stored')
      assert.equal(deadLetters(dir), ndjson(rows))
      await channel.appendRowWithWait({ id: 2 })
      await client.close()
      await drain()
      assert.deepEqual(ids(), [2])
      assert.deepEqual(
        heard.errors.flatMap((detail) => detail.rows.map((line) => JSON.parse(line))),
        rows,
      )
    })
  }

  test('takes only the row that is too large', async (t) => {
    const { emulator, dir, open, ids } = await startSpool(t)
    const { channel } = await open()
    const large = bulky(9, 50_000)
    emulator.fault({ status: 413, when: (request) => request.bodyBytes > 40_000, times: Infinity })
    await spoolAll(channel, [{ id: 0 }, { id: 1 }, large, { id: 2 }])
    await rejection(channel.waitForFlush(FLUSH_MS))
    await channel.waitForFlush(FLUSH_MS)
    assert.deepEqual([ids(), deadLetters(dir) === ndjson([large])], [range(3), true])
  })

  test('takes a row that no request could hold', async (t) => {
    const { dir, open, ids } = await startSpool(t)
    const { channel } = await open()
    const huge = bulky(9, 4_500_000)
    const results = await Promise.allSettled([{ id: 0 }, huge, { id: 1 }].map((row) => channel.appendRowWithWait(row)))
    assert.deepEqual(
      results.map((result) => result.status),
      ['fulfilled', 'rejected', 'fulfilled'],
    )
    assert.deepEqual([ids(), deadLetters(dir) === ndjson([huge])], [[0, 1], true])
  })

  test('grows across clients, and each addition that nothing reports is logged and raised once', async (t) => {
    const { emulator, dir, leave, open } = await startSpool(t)
    const rows = range(2).map((id) => ({ id, value: 'confidential' }))
    for (const row of rows) {
      await leave([row])
      const logs = captureLogs(t)
      emulator.fault(BAD_ROWS)
      const { client } = await open()
      const error = await rejection(client.waitForFlush(FLUSH_MS))
      assert.notEqual(error.httpStatusCode, 408)
      await client.close()
      await until(() => JSON.stringify(logs).includes('dead-letter'))
      assert.doesNotMatch(JSON.stringify(logs) + error.message, /confidential/)
    }
    assert.equal(deadLetters(dir), ndjson(rows))
  })

  test('that cannot be written loses no row', async (t) => {
    const { emulator, dir, open, drain, ids, appends } = await startSpool(t)
    const { client, channel } = await open()
    const logs = captureLogs(t)
    const obstacle = join(dir, 'dead-letter.ndjson')
    mkdirSync(obstacle)
    const end = emulator.fault({ ...BAD_ROWS, times: Infinity })
    const append = watch(channel.appendRowWithWait({ id: 0 }))
    await until(() => appends().length > 0 && errorsIn(logs).length > 0)
    await client.close({ waitForFlush: false }).catch(() => {})
    rmdirSync(obstacle)
    end()
    await drain()
    assert.deepEqual([ids(), append.error?.outcome], [[0], 'spooled'])
  })

  test('that could not be written is tried again, with no restart', async (t) => {
    const { emulator, dir, open } = await startSpool(t)
    const { channel } = await open()
    const logs = captureLogs(t)
    const obstacle = join(dir, 'dead-letter.ndjson')
    mkdirSync(obstacle)
    emulator.fault({ ...BAD_ROWS, times: Infinity })
    const append = watch(channel.appendRowWithWait({ id: 0 }))
    await until(() => errorsIn(logs).length > 0)
    assert.equal(append.state, 'pending')
    rmdirSync(obstacle)
    await until(() => append.state !== 'pending')
    assert.deepEqual([append.error?.outcome, deadLetters(dir)], ['not-stored', ndjson([{ id: 0 }])])
  })

  test('stays within maxBytes, and the rows that do not fit stay in the spool', async (t) => {
    const { emulator, dir, open, drain, ids } = await startSpool(t, { maxBytes: MIB })
    const { client, channel } = await open()
    const logs = captureLogs(t)
    const end = emulator.fault({ ...BAD_ROWS, times: Infinity })
    const rows = range(4).map((id) => bulky(id, 200_000))
    for (const row of rows.slice(0, 3)) await rejection(channel.appendRowWithWait(row))
    const seen = errorsIn(logs).length
    const last = watch(channel.appendRowWithWait(rows[3]))
    await until(
      () => errorsIn(logs).length > seen && emulator.requests.filter(({ status }) => status === 400).length > 3,
    )
    await client.close({ waitForFlush: false })
    assert.ok(deadLetters(dir) === ndjson(rows.slice(0, 3)), `It has ${deadLetters(dir).length} bytes`)
    end()
    await drain()
    assert.deepEqual([last.error?.outcome, ids()], ['spooled', [3]])
  })

  test('has the reason for each addition beside it, and in the log', async (t) => {
    const { emulator, dir, open, appends } = await startSpool(t)
    const { channel } = await open()
    const logs = captureLogs(t)
    const batches = [[{ id: 0, text: 'é' }, { id: 1 }], [{ id: 2 }]]
    for (const [index, rows] of batches.entries()) {
      emulator.fault({
        status: 400,
        body: { code: `ERR_CAST_${index}`, message: `Cannot cast 'confidential ${index}'` },
      })
      channel.appendRows(rows)
      await rejection(channel.waitForFlush(FLUSH_MS))
    }
    const letters = Buffer.from(deadLetters(dir))
    const reasons = reasonsIn(join(dir, 'dead-letter.reasons.jsonl'))
    assert.deepEqual([String(letters), reasons.length], [ndjson(batches.flat()), 2])
    for (const [index, { time, offset, bytes, message, ...reason }] of reasons.entries()) {
      assert.equal(String(letters.subarray(offset, offset + bytes)), ndjson(batches[index]))
      assert.ok(Math.abs(new Date(time) - Date.now()) < 3_600_000, time)
      assert.match(message, /400/)
      assert.deepEqual(reason, {
        rows: batches[index].length,
        errorCode: 'SfApiUserError',
        serverCode: `ERR_CAST_${index}`,
        serverMessage: `Cannot cast 'confidential ${index}'`,
        requestId: appends()[index].query.requestId,
      })
    }
    await until(() => logs.some(({ serverMessage }) => serverMessage === reasons[0].serverMessage))
    assert.doesNotMatch(JSON.stringify(logs), /confidential/)
  })

  test('of a connection is one for each table', async (t) => {
    const { emulator, dir, open } = await startSharedSpool(t)
    const connection = open()
    emulator.fault({ ...BAD_ROWS, times: Infinity })
    const tables = ['CLICKS', 'ORDERS']
    await Promise.all(tables.map((table) => rejection(connection.table(table).appendRowWithWait({ table }))))
    for (const table of tables) {
      const stem = join(dir, `dead-letter.DB.PUBLIC.${table}`)
      assert.equal(readFileSync(`${stem}.ndjson`, 'utf8'), ndjson([{ table }]))
      assert.deepEqual(
        reasonsIn(`${stem}.reasons.jsonl`).map(({ serverCode }) => serverCode),
        [BAD_ROWS.body.code],
      )
    }
  })

  test('of a table whose name looks like a path stays in the directory', async (t) => {
    const { emulator, dir, open } = await startSharedSpool(t)
    emulator.fault(BAD_ROWS)
    await rejection(open().table('"a/../b"').appendRowWithWait({ id: 0 }))
    const names = readdirSync(dir).filter((name) => /^dead-letter\..*\.ndjson$/.test(name))
    assert.deepEqual(
      names.map((name) => readFileSync(join(dir, name), 'utf8')),
      [ndjson([{ id: 0 }])],
    )
  })

  test('that a crash left with half a line starts the next row on its own', async (t) => {
    const { emulator, dir, open } = await startSpool(t)
    const { channel } = await open()
    writeFileSync(join(dir, 'dead-letter.ndjson'), '{"id":0}\n{"id"')
    emulator.fault(BAD_ROWS)
    await rejection(channel.appendRowWithWait({ id: 1 }))
    assert.equal(deadLetters(dir).split('\n').at(-2), '{"id":1}')
  })
})

describe('sending pauses loudly, keeps the rows and resumes', BOUNDED, () => {
  for (const [name, fault] of Object.entries({
    'bad credentials': { on: 'all', status: 401, body: 'Who goes there?' },
    'a revoked grant': { status: 403 },
    'a missing table': { status: 404, body: { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED' } },
    'a missing table that is reported as a 400': {
      status: 400,
      body: { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED' },
    },
  })) {
    test(`on ${name}`, async (t) => {
      const { emulator, dir, open, ids } = await startSpool(t)
      const { channel } = await open()
      const logs = captureLogs(t)
      const heard = listen(channel)
      const end = emulator.fault({ ...fault, times: Infinity })
      const append = watch(channel.appendRowWithWait({ id: 0 }, 'token'))
      await until(() => errorsIn(logs).length > 0)
      await channel.appendRowToSpool({ id: 1 })
      assert.deepEqual([append.state, heard.errors, deadLetters(dir)], ['pending', [], ''])
      end()
      await channel.waitForFlush(FLUSH_MS)
      await until(() => append.state !== 'pending')
      assert.deepEqual([append.state, ids()], ['resolved', [0, 1]])
    })
  }

  for (const [name, fault] of Object.entries({
    'a plain-text 400': { status: 400, body: 'Bad Request' },
    'a 400 with no body': { status: 400 },
    'a page of HTML': { status: 400, body: '<html><h1>400 Bad Request</h1>Your browser sent a bad header.</html>' },
    "a gateway's own JSON": { status: 400, body: { code: 'BadRequest', message: 'Missing subscription key' } },
    'a plain-text 422': { status: 422, body: 'Unprocessable' },
  })) {
    test(`on ${name} for a whole backlog, which says nothing about the rows`, async (t) => {
      const { emulator, dir, leave, open, ids } = await startSpool(t)
      await leave(numbered(1000))
      const logs = captureLogs(t)
      const end = emulator.fault({ ...fault, times: Infinity })
      const { client } = await open()
      await until(() => errorsIn(logs).length > 0)
      assert.deepEqual([deadLetters(dir), client.getStats().rowsFailed], ['', 0])
      end()
      await client.close({ timeoutMs: FLUSH_MS })
      assert.deepEqual([ids(), deadLetters(dir)], [range(1000), ''])
    })
  }

  for (const status of [400, 401]) {
    test(`on a sign-in that gets ${status} from the start`, async (t) => {
      const { emulator, dir, open, ids } = await startSpool(t)
      const logs = captureLogs(t)
      const end = emulator.fault({ on: 'token', status, times: Infinity })
      const { channel } = await open()
      await until(() => errorsIn(logs).length > 0)
      const seen = emulator.requests.length
      await spoolAll(channel, numbered(3))
      await until(() => emulator.requests.slice(seen).some((request) => request.status === status))
      end()
      await channel.waitForFlush(FLUSH_MS)
      assert.deepEqual([ids(), deadLetters(dir)], [range(3), ''])
    })
  }
})

test('a token that expires between retries raises no alarm', BOUNDED, async (t) => {
  const { emulator, open } = await startSpool(t)
  const { channel } = await open()
  const logs = captureLogs(t)
  emulator.fault({ status: 503 })
  emulator.fault({ expireTokens: true })
  await channel.appendRowWithWait({ id: 0 })
  assert.deepEqual(errorsIn(logs), [])
})
