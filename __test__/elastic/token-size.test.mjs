import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { runProgram } from '../support/child.mjs'
import { openInSchema } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { MIB, outage, padded, range, start } from '../support/setup.mjs'

const FREE_REPEATS = 4

test('a token counts by what it holds, once for the rows that share it, and none of its code runs', async (t) => {
  const { emulator, client, channel } = await start(t)
  outage(emulator)
  const costOf = (...tokens) => {
    const before = client.getStats().bufferedBytes
    for (const token of tokens) channel.appendRow({}, token)
    return Math.round((client.getStats().bufferedBytes - before) / 100_000)
  }
  const message = { offset: 1, record: { value: Buffer.alloc(100_000) } }
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  const withGetter = Object.defineProperty({}, 'value', { enumerable: true, get: assert.fail })
  const cycle = []
  cycle.push(cycle)
  assert.deepEqual(
    [costOf('x'.repeat(50_000)), costOf(message, message, { message }), costOf(proxy, withGetter, cycle)],
    [1, 1, 0],
  )
})

test('a token that is larger than the budget takes a quarter of it, also after a refusal', async (t) => {
  const { emulator, client, channel } = await start(t, { maxBufferedBytes: MIB })
  outage(emulator)
  const token = Buffer.alloc(2 * MIB)
  assert.throws(() => channel.appendRow(padded(0, 0.9 * MIB), token), { errorCode: 'InvalidArgument' })
  channel.appendRow({ id: 0 }, token)
  assert.equal(Math.round((8 * client.getStats().bufferedBytes) / MIB), 2)
})

test('what many tokens refer to counts once, over any number of turns', async (t) => {
  const { emulator, client, channel } = await start(t)
  outage(emulator)
  const texts = ['a', 'b'].map((letter) => letter.repeat(250_000))
  const parts = range(10).map(() => Buffer.alloc(100_000))
  const index = Object.fromEntries(range(62_500).map((id) => [`key${id}`, id]))
  for (const line of range(200)) {
    channel.appendRow({ line }, { text: texts[line % 2], line: String(line).padEnd(600), parts, index })
    await nextTurn()
  }
  assert.equal(Math.round(client.getStats().bufferedBytes / 500_000), 7)
})

const mebibytesIn = (connection) => Math.round(connection.getStats().bufferedBytes / MIB)

for (const [kind, largeValue] of [
  ['bytes', (id) => Buffer.alloc(MIB, id)],
  ['text', (id) => String(id).padEnd(MIB / 2)],
]) {
  test(`the ${kind} of a stuck table's backlog count, though another table has sent its rows`, async (t) => {
    const mock = await startMock(t, { append: ({ path }) => (path.includes('STUCK') ? { status: 503 } : undefined) })
    const { connection } = openInSchema(t, mock.properties)
    for (const id of range(20)) {
      const message = { value: largeValue(id) }
      for (const table of ['FINE', 'STUCK']) connection.table(table).appendRow({ id }, message)
    }
    await connection.table('FINE').waitForFlush()
    assert.equal(mebibytesIn(connection), 20 - FREE_REPEATS)
  })

  test(`the ${kind} of one file count once in the tokens of many tables, file after file`, async (t) => {
    const { connection } = openInSchema(t, (await startMock(t)).properties)
    const tables = range(8).map((table) => connection.table(`T${table}`))
    for (const file of range(2 * FREE_REPEATS).map(largeValue)) {
      for (const id of range(100)) tables[id % 8].appendRow({ id }, { file, id })
      assert.equal(mebibytesIn(connection), 1)
      await Promise.all(tables.map((table) => table.waitForFlush()))
    }
  })

  test(`the ${kind} of files that are read side by side count once in the tokens of many tables`, async (t) => {
    const { connection } = openInSchema(t, (await startMock(t)).properties)
    const files = range(3).map(largeValue)
    for (const id of range(100)) connection.table(`T${id % 9}`).appendRow({ id }, { file: files[id % 3], id })
    assert.equal(mebibytesIn(connection), 3)
  })
}

/** Fails rows with these tokens, appends them again in an outage, and gives what they then take. */
async function mebibytesAfterRetry(t, tokens) {
  const replies = [{ status: 400 }]
  const mock = await startMock(t, { append: () => replies.shift() ?? { status: 503 } })
  const { connection } = openInSchema(t, mock.properties)
  const channel = connection.table('EVENTS')
  const failed = new Promise((resolve) => channel.setErrorHandler(resolve))
  for (const token of tokens) channel.appendRow({}, token)
  for (const token of (await failed).appendTokens) channel.appendRow({}, token)
  return mebibytesIn(connection)
}

test('failed tokens that a handler appends again count again, but a file that they share adds nothing', async (t) => {
  const file = Buffer.alloc(8 * MIB)
  const [messages, lines] = [range(20).map(() => Buffer.alloc(MIB)), range(20).map((line) => ({ file, line }))]
  assert.deepEqual(
    [await mebibytesAfterRetry(t, messages), await mebibytesAfterRetry(t, lines)],
    [20 - FREE_REPEATS, 0],
  )
})

test('a string that counts once is held once, whether tokens share it or have copies', async (t) => {
  const { properties } = await startMock(t, { append: () => ({ status: 503 }) })
  const run = runProgram(t, 'string-tokens.mjs', { properties }, { execArgv: ['--expose-gc'] })
  const { code, stdout, stderr } = await run.exited
  assert.equal(code, 0, stderr)
  assert.ok(Math.max(...Object.values(JSON.parse(stdout))) < 16e6, stdout)
})

test('nothing of a token is held once its append is refused or its client is closed', async (t) => {
  const { properties } = await startMock(t, { append: () => ({ status: 503 }) })
  const run = runProgram(t, 'released-tokens.mjs', { properties }, { execArgv: ['--expose-gc'] })
  const { code, stdout, stderr } = await run.exited
  assert.equal(code, 0, stderr)
  const { pending, ...released } = JSON.parse(stdout)
  assert.ok(pending > 40e6 && Math.max(...Object.values(released)) < 10e6, stdout)
})

test('tokens with equal strings reach the handler as they were given, frozen or not', async (t) => {
  const { channel } = await start(t)
  const tokensOf = () => [
    ...range(4).map((id) => ({ id, texts: ['ab'[id % 2].repeat(2000)] })),
    Object.freeze({ text: 'a'.repeat(2000) }),
    ...[...'abca'].map((letter) => letter.repeat(2000)),
  ]
  const [given, heard] = [tokensOf(), []]
  channel.setSuccessHandler(({ appendTokens }) => heard.push(...appendTokens))
  for (const token of given) channel.appendRow({}, token)
  await channel.waitForFlush()
  assert.deepEqual(heard, tokensOf())
  assert.ok(heard.every((token, index) => token === given[index]))
})
