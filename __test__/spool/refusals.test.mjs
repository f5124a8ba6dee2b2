import assert from 'node:assert/strict'
import { mkdirSync, rmdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { captureLogs, listen, numbered, range, rejection, until, watch } from '../support/setup.mjs'
import { BOUNDED, bulky, deadLetters, errorsIn, FLUSH_MS, ndjson, spoolAll, startSpool } from '../support/spool.mjs'

describe('the dead-letter file', BOUNDED, () => {
  for (const status of [400, 422]) {
    test(`takes the rows of a ${status} as they were, and later rows land`, async (t) => {
      const { emulator, dir, open, drain, ids } = await startSpool(t)
      const { client, channel } = await open()
      const heard = listen(channel)
      const rows = [{ id: 0, text: 'two\nlines, é' }, { id: 1 }]
      emulator.fault({ status })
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
      emulator.fault({ status: 400 })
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
    const end = emulator.fault({ status: 400, times: Infinity })
    const append = watch(channel.appendRowWithWait({ id: 0 }))
    await until(() => appends().length > 0 && errorsIn(logs).length > 0)
    await client.close({ waitForFlush: false }).catch(() => {})
    rmdirSync(obstacle)
    end()
    await drain()
    assert.deepEqual([ids(), append.error?.outcome], [[0], 'spooled'])
  })

  test('that a crash left with half a line starts the next row on its own', async (t) => {
    const { emulator, dir, open } = await startSpool(t)
    const { channel } = await open()
    writeFileSync(join(dir, 'dead-letter.ndjson'), '{"id":0}\n{"id"')
    emulator.fault({ status: 400 })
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
