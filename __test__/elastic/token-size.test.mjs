import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { runProgram } from '../support/child.mjs'
import { openInSchema } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { MIB, outage, padded, range, start } from '../support/setup.mjs'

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

test('a value counts for a stuck table after another table has sent its row', async (t) => {
  const mock = await startMock(t, { append: ({ path }) => (path.includes('STUCK') ? { status: 503 } : undefined) })
  const { connection } = openInSchema(t, mock.properties)
  const message = { value: Buffer.alloc(MIB) }
  connection.table('FINE').appendRow({}, message)
  connection.table('STUCK').appendRow({}, message)
  await connection.table('FINE').waitForFlush()
  assert.equal(Math.round(connection.getStats().bufferedBytes / MIB), 1)
})

test('a value counts again, and once, when a handler appends the failed rows that shared it', async (t) => {
  const replies = [{ status: 400 }]
  const mock = await startMock(t, { append: () => replies.shift() ?? { status: 503 } })
  const { connection } = openInSchema(t, mock.properties)
  const channel = connection.table('EVENTS')
  const failed = new Promise((resolve) => channel.setErrorHandler(resolve))
  const value = Buffer.alloc(MIB)
  for (const id of range(3)) channel.appendRow({ id }, { id, value })
  for (const token of (await failed).appendTokens) channel.appendRow({ id: token.id }, token)
  assert.equal(Math.round(connection.getStats().bufferedBytes / MIB), 1)
})

test('a string that counts once is held once, whether tokens share it or have copies', async (t) => {
  const { properties } = await startMock(t, { append: () => ({ status: 503 }) })
  const run = runProgram(t, 'string-tokens.mjs', { properties }, { execArgv: ['--expose-gc'] })
  const { code, stdout, stderr } = await run.exited
  assert.equal(code, 0, stderr)
  assert.ok(Math.max(...Object.values(JSON.parse(stdout))) < 16e6, stdout)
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
