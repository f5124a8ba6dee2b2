import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { startEmulator } from 'snowfeed/emulator'
import { runProgram } from '../support/child.mjs'
import { holdAppends, idsIn, startMock } from '../support/mock.mjs'
import { listen, numbered, outage, range, rejection, start, TARGET, thrown, until, watch } from '../support/setup.mjs'
import { BOUNDED, FLUSH_MS, spoolAll, startSpool } from '../support/spool.mjs'

const SIDE_BY_SIDE = { ...BOUNDED, concurrency: true }

describe('a spooled row', SIDE_BY_SIDE, () => {
  test('lands once from every kind of append, and is not sent again', async (t) => {
    const { open, drain, stored, ids, appends } = await startSpool(t)
    const { client, channel } = await open()
    const heard = listen(channel)
    channel.appendRow({ id: 0 }, 'a')
    await channel.appendRowToSpool({ id: 1 })
    await channel.appendRowsWithWait([{ id: 2 }, { id: 3 }], 'b')
    await channel.appendJsonWithWait('{"id":4}')
    await channel.appendAll([{ id: 5 }])
    await client.close()
    await drain()
    assert.deepEqual([ids(), stored().length], [range(6), 6])
    assert.deepEqual(heard.successes.flatMap((detail) => detail.appendTokens).sort(), ['a', 'b'])
    assert.ok(appends().every((request) => Number(request.query.retryCount) === 0))
  })

  test('resolves appendRowToSpool in an outage, and appendRowWithWait only after it', async (t) => {
    const { emulator, open, ids, appends } = await startSpool(t)
    const end = outage(emulator)
    const { channel } = await open({ retryTimeoutMs: 1 })
    const acknowledged = watch(channel.appendRowWithWait({ id: 0 }))
    await channel.appendRowToSpool({ id: 1 })
    await until(() => appends().length >= 3)
    assert.equal(acknowledged.state, 'pending')
    end()
    await channel.waitForFlush(FLUSH_MS)
    await until(() => acknowledged.state !== 'pending')
    assert.deepEqual([acknowledged.state, ids()], ['resolved', [0, 1]])
  })

  test('is refused synchronously if it is bad, the client is closed or there is no spool', async (t) => {
    const { client, channel } = await (await startSpool(t)).open()
    assert.equal(thrown(() => channel.appendRowToSpool([])).errorCode, 'InvalidArgument')
    await client.close()
    assert.equal(thrown(() => channel.appendRowToSpool({ id: 0 })).httpStatusCode, 409)
    const plain = await start(t)
    const error = thrown(() => plain.channel.appendRowToSpool({ id: 0 }))
    assert.equal(error.errorCode, 'ConfigError')
    assert.match(error.message, /spool/)
  })

  test('survives SIGKILL, time after time', async (t) => {
    const { emulator, options, drain, ids } = await startSpool(t)
    const promised = []
    for (const round of range(6)) {
      const end = round % 3 === 1 ? () => {} : outage(emulator)
      const args = ['killed', String(round * 10_000)]
      const { code, stdout, stderr } = await runProgram(t, 'spool.mjs', options, { args }).exited
      assert.equal(code, 'SIGKILL', stderr)
      promised.push(...stdout.trim().split('\n').map(Number))
      end()
    }
    await drain()
    const landed = new Set(ids())
    assert.deepEqual([promised.length, promised.filter((id) => !landed.has(id))], [1800, []])
  })
})

describe('a new client on the same directory', SIDE_BY_SIDE, () => {
  test('sends what was left unasked, with a retryCount above 0', async (t) => {
    const { leave, open, ids, appends } = await startSpool(t)
    await leave(numbered(50))
    await open()
    await until(() => ids().length === 50)
    const accepted = appends().filter((request) => request.status === 200)
    assert.ok(accepted.every((request) => Number(request.query.retryCount) > 0))
  })

  for (const [name, wait] of Object.entries({
    "the channel's waitForFlush": ({ channel }) => channel.waitForFlush(FLUSH_MS),
    "the client's waitForFlush": ({ client }) => client.waitForFlush(FLUSH_MS),
    close: ({ client }) => client.close({ timeoutMs: FLUSH_MS }),
  })) {
    test(`covers those rows with ${name}`, async (t) => {
      const { emulator, leave, open, ids } = await startSpool(t)
      await leave([{ id: 0 }], [{ id: 1 }], [{ id: 2 }])
      emulator.fault({ delayMs: 200, times: Infinity })
      await wait(await open())
      assert.deepEqual(ids(), range(3))
    })
  }

  test('does not take an old row for a new one', async (t) => {
    const { emulator, leave, open, ids } = await startSpool(t)
    await leave(numbered(5))
    emulator.fault({ delayMs: 300, when: (request) => Number(request.query.retryCount) === 0 })
    const { channel } = await open()
    await channel.appendRowWithWait({ id: 5 })
    assert.ok(ids().includes(5))
  })

  test('may use another compression', async (t) => {
    const { leave, open, ids } = await startSpool(t)
    await leave(numbered(5))
    await (await open({ compression: 'gzip' })).client.close({ timeoutMs: FLUSH_MS })
    assert.deepEqual(ids(), range(5))
  })

  test('may have a smaller budget and limit than what was left', async (t) => {
    const { dir, leave, open, ids } = await startSpool(t)
    await leave(range(3000).map((id) => ({ id, pad: `${Math.sin(id)}`.repeat(60) })))
    const { client } = await open({ maxBufferedBytes: 2 ** 20, spool: { dir, maxBytes: 2 ** 20 } })
    await client.close({ timeoutMs: FLUSH_MS })
    assert.deepEqual(ids(), range(3000))
  })

  test('starts while Snowflake is unreachable, and sends when it is back', async (t) => {
    const { emulator, leave, open } = await startSpool(t)
    await leave([{ id: 0 }])
    await emulator.close()
    const { channel } = await open()
    await channel.appendRowToSpool({ id: 1 })
    const restarted = await startEmulator({ port: Number(new URL(emulator.url).port) })
    t.after(() => restarted.close())
    await channel.waitForFlush(FLUSH_MS)
    assert.deepEqual(new Set(restarted.rows(TARGET.tableName).map((row) => row.id)), new Set([0, 1]))
  })

  test('starts while the sign-in hangs', async (t) => {
    const { emulator, open } = await startSpool(t)
    emulator.fault({ on: 'all', hang: true, times: Infinity })
    const { client, channel } = await open({ connectTimeoutMs: 3_600_000, requestTimeoutMs: 3_600_000 })
    await channel.appendRowToSpool({ id: 0 })
    await client.close({ waitForFlush: false })
  })
})

describe('close', SIDE_BY_SIDE, () => {
  test('that times out leaves the rows on disk, and says so', async (t) => {
    const { emulator, dir, open, drain, ids } = await startSpool(t)
    const end = outage(emulator)
    const { client, channel } = await open()
    const append = rejection(channel.appendRowWithWait({ id: 0 }))
    channel.appendRow({ id: 1 })
    const error = await rejection(client.close({ timeoutMs: 100 }))
    assert.deepEqual([error.errorCode, error.outcome], ['ClientWaitForFlushTimeout', 'spooled'])
    assert.ok(error.message.includes(dir), error.message)
    assert.equal((await append).outcome, 'spooled')
    end()
    await drain()
    assert.deepEqual(ids(), [0, 1])
  })

  for (const closing of [{ waitForFlush: false }, { timeoutMs: 1 }]) {
    test(`with ${JSON.stringify(closing)} still writes what was just appended`, async (t) => {
      const { emulator, open, drain, ids } = await startSpool(t)
      const end = outage(emulator)
      const { client, channel } = await open()
      const synced = watch(spoolAll(channel, numbered(10)))
      for (let id = 10; id < 5000; id++) channel.appendRow({ id })
      await client.close(closing).catch((error) => assert.equal(error.outcome, 'spooled'))
      end()
      await drain()
      assert.deepEqual([synced.state, ids()], ['resolved', range(5000)])
    })
  }

  test('keeps a batch whose reply never came, and no batch that was acknowledged', async (t) => {
    const mock = await startMock(t)
    const { open } = await startSpool(t)
    const options = { properties: mock.properties, compression: 'none' }
    const { client, channel } = await open(options)
    const { held, release } = holdAppends(mock)
    await channel.appendRowToSpool({ id: 0 })
    await until(() => held.length === 1)
    const second = channel.appendRowWithWait({ id: 1 })
    await until(() => held.length === 2)
    held[1]()
    await second
    await client.close({ waitForFlush: false })
    release()
    await (await open(options)).client.close({ timeoutMs: FLUSH_MS })
    assert.deepEqual(mock.requests('append').map(idsIn), [[0], [1], [0]])
  })
})

describe('a process', SIDE_BY_SIDE, () => {
  for (const [name, program, exitCode] of [
    ['ends in an outage once its rows are synced', 'synced', 0],
    ['lives until rows that nothing awaits are synced, and no longer', 'unawaited', 0],
    ['that exits in mid-write keeps its code and its synced rows', 'exitMidWrite', 7],
  ]) {
    test(name, async (t) => {
      const { emulator, options, drain, ids } = await startSpool(t)
      const end = outage(emulator)
      const { code, stderr } = await runProgram(t, 'spool.mjs', options, { args: [program] }).exited
      assert.equal(code, exitCode, stderr)
      end()
      await drain()
      assert.deepEqual(ids().slice(0, 100), range(100))
    })
  }

  for (const [name, program] of [
    ['an acknowledgement', 'awaitsAppend'],
    ['a flush', 'awaitsFlush'],
  ]) {
    test(`lives while it awaits ${name} of synced rows`, async (t) => {
      const { emulator, options, ids } = await startSpool(t)
      emulator.fault({ status: 503, times: 2 })
      const { code, stdout, stderr } = await runProgram(t, 'spool.mjs', options, { args: [program] }).exited
      assert.deepEqual([code, stdout, ids()], [0, '"done"\n', [0]], stderr)
    })
  }

  test('that finds rows it cannot send still ends', async (t) => {
    const { emulator, leave, options } = await startSpool(t)
    await leave(numbered(5))
    outage(emulator)
    const { code, stderr } = await runProgram(t, 'endings.mjs', options, { args: ['unused'] }).exited
    assert.equal(code, 0, stderr)
  })
})
