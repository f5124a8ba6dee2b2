import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { finished, pipeline } from 'node:stream/promises'
import { test } from 'node:test'
import { setImmediate } from 'node:timers/promises'
import fc from 'fast-check'
import { fanOut } from 'snowfeed'
import { MIB, range, start } from '../support/setup.mjs'

async function write(channel, chunks) {
  const skipped = []
  const onBadRow = (error, row) => skipped.push({ message: error.message, row })
  await pipeline(Readable.from(chunks), channel.createWriteStream({ onBadRow }))
  return skipped
}

test('lines land whole wherever their text or bytes are split', async (t) => {
  const { channel, lines } = await start(t)
  const text = fc.string({ unit: fc.constantFrom('a', 'é', '😀', '\n', '"', '語') })
  const line = fc.tuple(
    text.map((value) => JSON.stringify({ value })),
    fc.constantFrom('\n', '\r\n', '\n\n', '\n \t\r\n'),
  )
  const property = fc.asyncProperty(
    fc.array(line),
    fc.array(fc.nat(200)),
    fc.boolean(),
    fc.boolean(),
    async (rows, cuts, isBytes, isEnded) => {
      const whole = rows
        .flat()
        .slice(0, isEnded ? undefined : -1)
        .join('')
      const source = isBytes ? new Uint8Array(Buffer.from(whole)) : whole
      const ends = [0, ...cuts.sort((a, b) => a - b), Infinity]
      const before = lines().length
      assert.deepEqual(
        await write(
          channel,
          ends.slice(1).map((end, index) => source.slice(ends[index], end)),
        ),
        [],
      )
      assert.deepEqual(
        lines().slice(before),
        rows.map(([json]) => json),
      )
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 150 })
})

test('rows and lines mix, digits are kept, and a byte-order mark is skipped', async (t) => {
  const { channel, lines } = await start(t)
  await write(channel, ['\ufeff{"n":12345678901234567890}\n{"n"', { n: 1 }, Buffer.from(':1.10}\n')])
  assert.deepEqual(lines(), ['{"n":12345678901234567890}', '{"n":1}', '{"n":1.10}'])
})

test('a writer may use its buffer again once a write is done', async (t) => {
  const { channel, lines } = await start(t)
  const [stream, buffer] = [channel.createWriteStream(), Buffer.alloc(1)]
  for (const byte of Buffer.from('{"a":1}')) await new Promise((done) => stream.write(buffer.fill(byte), done))
  await finished(stream.end())
  assert.deepEqual(lines(), ['{"a":1}'])
})

test('a bad line reaches onBadRow as it was written, and the next one lands', async (t) => {
  const { channel, lines } = await start(t)
  const latin1 = Buffer.from('{"a":"\xe9"}', 'latin1')
  const endless = range(20).map(() => 'x'.repeat(MIB))
  const skipped = await write(channel, ['[1]\n{}{}\n', latin1, '\n', ...endless, '\n{"id":1}\n{"cut":'])
  assert.deepEqual(
    skipped.map(({ row }) => row),
    ['[1]', '{}{}', latin1, 'x'.repeat(1024), '{"cut":'],
  )
  assert.match(skipped[3].message, /longer than 15 MiB/)
  assert.deepEqual(lines(), ['{"id":1}'])
})

test('without onBadRow, a bad line destroys the stream, and earlier ones still land', async (t) => {
  const { client, channel, lines } = await start(t)
  for (const text of ['{"id":1}\nnot json\n{"id":2}\n', '{"id":3}\n{"id":']) {
    await assert.rejects(finished(channel.createWriteStream().end(text)), { errorCode: 'InvalidArgument' })
  }
  await client.close()
  assert.deepEqual(lines(), ['{"id":1}', '{"id":3}'])
})

test("a fan-out routes lines, and gives them to the user's own leg as JSON", async (t) => {
  const { channel, lines } = await start(t)
  const taken = []
  const take = async (json) => void taken.push(String(json))
  const own = { appendRowsWithWait: assert.fail, appendJsonWithWait: take, initiateFlush() {} }
  await write(fanOut({ channel, own }, { route: ({ to }) => [to] }), ['{"to":"own"}\n{"to":"cha', 'nnel"}\n'])
  assert.deepEqual([taken, lines()], [['{"to":"own"}'], ['{"to":"channel"}']])
})

test('a promise from onBadRow is awaited, and its failure ends the run', async (t) => {
  const { channel, ids } = await start(t)
  const steps = []
  function* rows() {
    yield 1
    steps.push('read on')
    yield { id: 0 }
  }
  await channel.appendAll(rows(), { onBadRow: () => setImmediate().then(() => steps.push('handled')) })
  assert.deepEqual(steps, ['handled', 'read on'])
  const full = new Error('The dead-letter file is full')
  for (const onBadRow of [() => Promise.reject(full), () => assert.fail(full)]) {
    await assert.rejects(channel.appendAll([1, { id: 1 }], { onBadRow }), full)
    await assert.rejects(finished(channel.createWriteStream({ onBadRow }).end('1\n{"id":1}')), full)
  }
  await assert.rejects(finished(channel.createWriteStream({ onBadRow: () => Promise.reject() }).end(1)))
  assert.deepEqual(ids(), [0])
})

test('onBadRow does not hide a closed channel, and must be a function', async (t) => {
  const { client, channel } = await start(t)
  assert.throws(() => channel.createWriteStream({ onBadRow: true }), { errorCode: 'InvalidArgument' })
  await assert.rejects(channel.appendAll([], { onBadRow: 'skip' }), { errorCode: 'InvalidArgument' })
  await client.close()
  await assert.rejects(channel.appendAll([{}], { onBadRow() {} }), { errorCode: 'ClosedElasticChannelError' })
})

test('a writer that never waits, as a logger, loses nothing to a close of the client', async (t) => {
  const { client, channel, ids } = await start(t)
  const stream = channel.createWriteStream()
  for (const id of range(5000)) stream.write(id % 2 ? { id } : `{"id":${id}}\n`)
  await client.close()
  assert.deepEqual(ids(), range(5000))
})

const READY_WRITERS = {
  'a pipeline': (stream, lines) => pipeline(lines, stream),
  'a pipe': (stream, lines) => finished(Readable.from(lines).pipe(stream)),
  'one long piece': (stream, lines) => finished(stream.end(lines.join(''))),
  async 'a chain of callbacks'(stream, lines) {
    for (const line of lines) await new Promise((done) => stream.write(line, done))
    await finished(stream.end())
  },
}

for (const [name, writeAll] of Object.entries(READY_WRITERS)) {
  test(`${name} that is always ready lets the event loop turn`, async (t) => {
    const { client, channel, ids } = await start(t)
    const appendedByNextTurn = setImmediate().then(() => client.getStats().rowsAppended)
    await writeAll(
      channel.createWriteStream(),
      range(10_000).map((id) => `{"id":${id}}\n`),
    )
    assert.deepEqual([(await appendedByNextTurn) < 5000, ids()], [true, range(10_000)])
  })
}

test('a source of nothing but bad rows lets the event loop turn', async (t) => {
  const { channel } = await start(t)
  let hasTurned = false
  setImmediate().then(() => {
    hasTurned = true
  })
  function* rows() {
    for (let count = 0; !hasTurned; count++) yield assert.ok(count < 1000)
  }
  assert.equal(await channel.appendAll(rows(), { onBadRow() {} }), 0)
})
