// What the Elastic channel promises about an append, beyond what ../contract asks of every channel.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import {
  captureLogs,
  incompressible,
  listen,
  MIB,
  numbered,
  padded,
  range,
  rejection,
  start,
  until,
} from '../support/setup.mjs'

const REFUSAL = { status: 400, body: { code: 'ERR_REFUSED', message: 'Refused' } }
const tokensOf = (details) => details.flatMap((detail) => detail.appendTokens)

describe('refusals', () => {
  test('appendRows takes only an array with rows in it', async (t) => {
    const { channel } = await start(t)
    for (const rows of [[], undefined, null, 'rows', { id: 0 }, new Array(1)]) {
      assert.throws(() => channel.appendRows(rows), { errorCode: 'InvalidArgument' })
      assert.throws(() => channel.appendRowsWithWait(rows), { errorCode: 'InvalidArgument' })
    }
  })
})

describe('promises', () => {
  test('an appendRows that spans requests settles once, after the last', async (t) => {
    const { emulator, channel, appends, ids } = await start(t, { compression: 'none' })
    const heard = listen(channel)
    emulator.fault({ status: 503 })
    await channel.appendRowsWithWait(
      range(9000).map((id) => padded(id)),
      'all',
    )
    assert.deepEqual(ids(), range(9000))
    await channel.waitForFlush()
    assert.ok(appends().length >= 4)
    assert.deepEqual(tokensOf(heard.successes), ['all'])
  })

  test('an appendRows that was stored in part rejects, and does not claim that nothing was stored', async (t) => {
    const { emulator, channel, ids } = await start(t, { compression: 'none' })
    const heard = listen(channel)
    emulator.fault(REFUSAL)
    const rows = range(9000).map((id) => padded(id))
    const error = await rejection(channel.appendRowsWithWait(rows, 'all'))
    await channel.waitForFlush()
    assert.equal(error.outcome, 'unknown')
    assert.deepEqual([tokensOf(heard.successes), tokensOf(heard.errors)], [[], ['all']])
    const failed = heard.errors.flatMap((detail) => detail.rows).map((line) => JSON.parse(line).id)
    assert.equal(new Set([...ids(), ...failed]).size, 9000)
  })
})

describe('tokens and handlers', () => {
  test('a token is any value, comes back as itself, and is never sent', async (t) => {
    const { emulator, channel, lines } = await start(t)
    const heard = listen(channel)
    const cyclic = {}
    cyclic.self = cyclic
    const tokens = ['private-token', 0, '', false, Number.NaN, 7n, Symbol('token'), cyclic, [1, 2], () => {}]
    for (const token of tokens) channel.appendRow({ id: 0 }, token)
    await channel.waitForFlush()
    const returned = tokensOf(heard.successes)
    assert.equal(returned.length, tokens.length)
    for (const token of tokens) assert.ok(returned.includes(token), inspect(token))
    assert.doesNotMatch(JSON.stringify([emulator.requests, lines()]), /private-token/)
  })

  test('neither handler names an append with a null or absent token', async (t) => {
    const { emulator, channel } = await start(t)
    const heard = listen(channel)
    const appendWith = (...tokens) => Promise.allSettled(tokens.map((token) => channel.appendRowWithWait({}, token)))
    await appendWith(null, undefined)
    await appendWith(null, 'stored', undefined)
    emulator.fault({ ...REFUSAL, times: 2 })
    await appendWith(null, undefined)
    await appendWith(null, 'failed', undefined)
    assert.deepEqual(
      [...heard.successes, ...heard.errors].map((detail) => detail.appendTokens),
      [['stored'], ['failed']],
    )
  })

  for (const [kind, raise] of [
    ['throws', () => assert.fail('handler broke')],
    ['rejects', async () => assert.fail('handler broke')],
  ]) {
    test(`a handler that ${kind} is logged and stops nothing`, async (t) => {
      const logs = captureLogs(t)
      const { emulator, channel, ids } = await start(t)
      channel.setSuccessHandler(raise)
      channel.setErrorHandler(raise)
      await channel.appendRowWithWait({ id: 0 }, 0)
      emulator.fault(REFUSAL)
      await assert.rejects(channel.appendRowWithWait({ id: 9 }, 9), { errorCode: 'SfApiUserError' })
      await channel.appendRowWithWait({ id: 1 })
      assert.deepEqual(ids(), [0, 1])
      await until(() => logs.filter((record) => /handler/i.test(record.message)).length >= 2)
    })
  }

  test('a handler may append', async (t) => {
    const { emulator, channel, ids } = await start(t)
    emulator.fault(REFUSAL)
    channel.setErrorHandler(({ rows }) => channel.appendRow(JSON.parse(rows[0]), 'again'))
    channel.setSuccessHandler(() => channel.appendRow({ id: 1 }))
    channel.appendRow({ id: 0 }, 'first')
    await until(() => ids().length === 2)
    assert.deepEqual(ids(), [0, 1])
  })

  for (const compression of ['zstd', 'gzip', 'none']) {
    test(`a handler gets every row of a large failed batch whole, with compression ${compression}`, async (t) => {
      const { emulator, channel } = await start(t, { compression })
      emulator.fault(REFUSAL)
      const rows = range(3000).map((id) => ({ id, text: 'é😀\n'.repeat(id % 1000 === 7 ? 20_000 : id % 40) }))
      const details = []
      channel.setErrorHandler((detail) => details.push(detail))
      channel.appendRows(rows, 'all')
      await channel.waitForFlush()
      assert.deepEqual(
        details.map((detail) => detail.rows),
        [rows.map((row) => JSON.stringify(row))],
      )
    })
  }

  test('a handler must be a function', async (t) => {
    const { channel } = await start(t)
    assert.throws(() => channel.setSuccessHandler('log'), { errorCode: 'InvalidArgument' })
    assert.throws(() => channel.setErrorHandler({}), { errorCode: 'InvalidArgument' })
  })
})

describe('duplicates and dead letters', () => {
  test('a first attempt reports its requestId and a retryCount of 0', async (t) => {
    const { channel, appends } = await start(t)
    const heard = listen(channel)
    channel.appendRows(numbered(3), 'three')
    await channel.waitForFlush()
    assert.deepEqual(heard.successes, [
      { appendTokens: ['three'], requestId: appends()[0].query.requestId, retryCount: 0 },
    ])
  })

  test('a lost reply gives a duplicate, under the same requestId and a higher retryCount', async (t) => {
    const { emulator, channel, appends, ids } = await start(t)
    const heard = listen(channel)
    emulator.fault({ reset: true, stage: 'after' })
    await channel.appendRowWithWait({ id: 0 }, 'twice')
    const { requestId } = appends()[0].query
    assert.deepEqual(ids(), [0, 0])
    assert.deepEqual(appends()[1].query, { requestId, retryCount: '1' })
    assert.deepEqual(heard.successes, [{ appendTokens: ['twice'], requestId, retryCount: 1 }])
  })

  test('an appendRows that spans requests is flagged if any of them was retried', async (t) => {
    const { emulator, channel, ids } = await start(t, { maxInFlightRequests: 1 })
    const heard = listen(channel)
    emulator.fault({ reset: true, stage: 'after' })
    await channel.appendRowsWithWait([padded(0, 1.5 * MIB), padded(1, 1.5 * MIB)], 'both')
    assert.deepEqual(ids(), [0, 0, 1])
    assert.ok(heard.successes.some((detail) => detail.retryCount > 0))
  })

  test('a lost reply with no handler set resolves every promise', async (t) => {
    const { emulator, client, channel, ids } = await start(t)
    emulator.fault({ reset: true, stage: 'after' })
    await Promise.all(numbered(2).map((row) => channel.appendRowWithWait(row)))
    await client.close()
    assert.deepEqual(ids(), [0, 0, 1, 1])
  })

  for (const compression of ['zstd', 'gzip', 'none']) {
    test(`the error handler gets the failed rows as JSON text (${compression})`, async (t) => {
      const { emulator, channel, appends } = await start(t, { compression })
      const heard = listen(channel)
      emulator.fault(REFUSAL)
      channel.appendRow({ id: 2n ** 64n, text: 'two\nlines é' }, 'one')
      channel.appendRows(numbered(2), 'two')
      await channel.waitForFlush()
      assert.equal(heard.errors.length, 1)
      const [{ error, appendTokens, requestId, retryCount, rows }] = heard.errors
      assert.equal(error.errorCode, 'SfApiUserError')
      assert.deepEqual([appendTokens, requestId, retryCount], [['one', 'two'], appends()[0].query.requestId, 0])
      assert.deepEqual(rows, ['{"id":18446744073709551616,"text":"two\\nlines é"}', '{"id":0}', '{"id":1}'])
    })
  }
})

describe('no silent failure', () => {
  const unreported = {
    'no token and no handler': (channel) => channel.appendRow({ id: 0 }),
    'a token but no error handler': (channel) => channel.appendRow({ id: 0 }, 'token'),
    'an error handler but no token': (channel) => {
      listen(channel)
      channel.appendRow({ id: 0 })
    },
    'only its neighbour reported': (channel) => {
      channel.appendRowWithWait({ id: 1 }).catch(() => {})
      channel.appendRow({ id: 0 })
    },
  }
  for (const [name, append] of Object.entries(unreported)) {
    test(`a failure with ${name} is logged, and rejects one later flush`, async (t) => {
      const logs = captureLogs(t)
      const { emulator, channel } = await start(t)
      emulator.fault(REFUSAL)
      append(channel)
      await until(() => logs.some((record) => /error|warn/i.test(record.level)))
      await assert.rejects(channel.waitForFlush(), { errorCode: 'SfApiUserError', serverCode: 'ERR_REFUSED' })
      await channel.waitForFlush()
    })
  }

  for (const method of ['waitForFlush', 'close']) {
    test(`the client's ${method} rejects with an unreported failure`, async (t) => {
      const { emulator, client, channel } = await start(t)
      emulator.fault(REFUSAL)
      channel.appendRow({ id: 0 })
      await assert.rejects(client[method](), { errorCode: 'SfApiUserError' })
      assert.equal(client.isClosed, method === 'close')
    })
  }
})

describe('a row too large for one request', () => {
  const huge = { id: 9, noise: incompressible(4_300_000) }

  test('fails alone, and its neighbours land', async (t) => {
    const { channel, appends, ids } = await start(t)
    const heard = listen(channel)
    const rows = [{ id: 0 }, huge, { id: 1 }]
    const [before, failed, after] = await Promise.allSettled(rows.map((row) => channel.appendRowWithWait(row, row.id)))
    assert.deepEqual([before.status, after.status], ['fulfilled', 'fulfilled'])
    assert.deepEqual([failed.reason.errorCode, failed.reason.outcome], ['InvalidRequest', 'not-stored'])
    assert.deepEqual(ids(), [0, 1])
    assert.deepEqual(tokensOf(heard.errors), [9])
    assert.ok(appends().every((request) => request.bodyBytes <= 4_000_000))
  })

  test('is the only row of an appendRows to reach the error handler', async (t) => {
    const { channel, ids } = await start(t)
    const heard = listen(channel)
    await assert.rejects(channel.appendRowsWithWait([{ id: 0 }, huge, { id: 1 }], 'all'), {
      errorCode: 'InvalidRequest',
    })
    await channel.waitForFlush()
    assert.deepEqual(ids(), [0, 1])
    assert.deepEqual(
      heard.errors.flatMap((detail) => detail.rows).map((line) => JSON.parse(line).id),
      [9],
    )
  })

  test('is judged after compression', async (t) => {
    const { channel, ids } = await start(t)
    await channel.appendRowWithWait(padded(0, 14 * MIB))
    assert.deepEqual(ids(), [0])
  })
})
