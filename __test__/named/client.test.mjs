import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { createClient } from 'snowfeed'
import { commit, holdCommits, NAME, offsetOf, open, SIDE_BY_SIDE, send, startNamed } from '../support/named.mjs'
import { connect, rejection, TARGET, thrown } from '../support/setup.mjs'

describe("a client's Named channels", SIDE_BY_SIDE, () => {
  test('openChannel reports the offset to resume from', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    await commit(channel, 0)
    await channel.close()
    const next = await (await connect(t, emulator.properties)).openChannel({ name: NAME })
    assert.equal(next.status.latestCommittedOffsetToken, offsetOf(0))
    await commit(next.channel, 1)
    assert.deepEqual(ids(), [0, 1])
  })

  test('openChannel with an offsetToken overwrites the offset', async (t) => {
    const { client, channel } = await startNamed(t)
    await commit(channel, 0)
    await channel.close()
    const { status } = await client.openChannel({ name: NAME, offsetToken: 'rewound' })
    assert.equal(status.latestCommittedOffsetToken, 'rewound')
  })

  test('a client of a pipe opens channels too', async (t) => {
    const { emulator, client, ids } = await startNamed(t)
    const { dbName, schemaName } = TARGET
    const byPipe = await createClient({
      dbName,
      schemaName,
      pipeName: client.pipeName,
      properties: emulator.properties,
    })
    t.after(() => byPipe.close({ waitForFlush: false }))
    await commit(await open(byPipe, 'OTHER'), 0)
    assert.deepEqual(ids(), [0])
  })

  test('bad and reserved names are refused without a request', async (t) => {
    const { client, requests } = await startNamed(t)
    for (const [errorCode, call] of [
      ['InvalidArgument', () => client.openChannel()],
      ['InvalidArgument', () => client.openChannel({ name: '' })],
      ['InvalidArgument', () => client.openChannel({ name: 'A', offsetToken: 5 })],
      ['InvalidArgument', () => client.dropChannel('')],
      ['InvalidArgument', () => client.getChannelStatuses(NAME)],
      ['ElasticChannelReservedName', () => client.openChannel({ name: 'ELASTIC' })],
      ['ElasticChannelReservedName', () => client.openChannel({ name: 'elastic' })],
      ['CannotDropElasticChannel', () => client.dropChannel('ELASTIC')],
    ]) {
      await assert.rejects(async () => call(), { errorCode }, String(call))
    }
    assert.deepEqual([requests('open').length, requests('drop').length], [1, 0])
  })

  test('a name cannot be opened again until its channel has closed', async (t) => {
    const { client, channel, ids, requests } = await startNamed(t)
    await assert.rejects(open(client), { errorCode: 'ChannelAlreadyExists', httpStatusCode: 400 })
    const committed = commit(channel, 0)
    const [, , second] = await Promise.all([committed, channel.close(), open(client)])
    await commit(second, 1)
    assert.deepEqual([ids(), requests('open').length], [[0, 1], 2])
  })

  test('dropChannel closes the open channel and forgets its offset', async (t) => {
    const { client, channel } = await startNamed(t)
    await commit(channel, 0)
    await client.dropChannel(NAME)
    assert.equal(channel.isClosed, true)
    assert.deepEqual(Object.keys(await client.getChannelStatuses([NAME])), [])
    await assert.rejects(client.dropChannel(NAME), { errorCode: 'ChannelNotFound', httpStatusCode: 404 })
  })

  test('statuses and offsets come in one call, under the names that were asked for', async (t) => {
    const { client, channel, requests } = await startNamed(t)
    await open(client, 'empty')
    await commit(channel, 0)
    const names = [NAME, 'empty', 'UNKNOWN']
    const before = requests('status').length
    const statuses = await client.getChannelStatuses(names)
    assert.equal(requests('status').length, before + 1)
    assert.deepEqual(Object.keys(statuses).sort(), [NAME, 'empty'])
    assert.equal(statuses[NAME].rowsInsertedCount, 1)
    assert.deepEqual(
      { ...(await client.getLatestCommittedOffsetTokens(names)) },
      { [NAME]: offsetOf(0), empty: null, UNKNOWN: null },
    )
  })

  test('names such as __proto__ are ordinary keys', async (t) => {
    const { client } = await startNamed(t)
    await commit(await open(client, '__proto__'), 0)
    const offsets = await client.getLatestCommittedOffsetTokens(['__proto__', 'constructor'])
    assert.deepEqual(Object.entries(offsets), [
      ['__proto__', offsetOf(0)],
      ['constructor', null],
    ])
  })

  for (const method of ['waitForFlush', 'close']) {
    test(`${method} waits for the last offset of every channel, and for Elastic rows`, async (t) => {
      const { client, channel, ids } = await startNamed(t, { emulator: { commitDelayMs: 400 } })
      const [other, elastic] = [await open(client, 'OTHER'), await client.getElasticChannel()]
      channel.appendRow({ id: 0 }, offsetOf(0))
      other.appendRow({ id: 1 }, offsetOf(1))
      elastic.appendRow({ id: 2 })
      await client[method]()
      assert.deepEqual(ids().sort(), [0, 1, 2])
    })

    test(`${method} times out on a commit that does not come`, async (t) => {
      const { emulator, client, channel } = await startNamed(t)
      holdCommits(emulator)
      await send(channel, 0)
      await assert.rejects(client[method]({ timeoutMs: 100 }), { errorCode: 'ClientWaitForFlushTimeout' })
    })

    test(`${method} reports rows that a failed channel lost`, async (t) => {
      const { emulator, client, channel } = await startNamed(t)
      emulator.fault({ status: 400, body: { code: 'ERR_UNHEARD_OF' } })
      channel.appendRow({ id: 0 }, offsetOf(0))
      assert.equal((await rejection(client[method]())).errorCode, 'InvalidChannelError')
    })
  }

  test('a closed client closes its channels and opens no more', async (t) => {
    const { client, channel } = await startNamed(t)
    await client.close()
    assert.equal(channel.isClosed, true)
    assert.equal(thrown(() => channel.appendRow({ id: 0 })).errorCode, 'ClosedChannelError')
    for (const call of [() => open(client), () => client.dropChannel(NAME), () => client.getChannelStatuses([NAME])]) {
      await assert.rejects(async () => call(), { errorCode: 'ClosedClientError' })
    }
  })

  test('a name that a URL would resolve to another path is refused', async (t) => {
    const { emulator, client } = await startNamed(t)
    const before = emulator.requests.length
    for (const name of ['.', '..']) {
      await assert.rejects(open(client, name), { errorCode: 'InvalidArgument' })
      await assert.rejects(client.dropChannel(name), { errorCode: 'InvalidArgument' })
    }
    assert.equal(emulator.requests.length, before)
  })

  test('a close with drop spares a channel of that name that was opened after it', async (t) => {
    const { client, channel, ids } = await startNamed(t)
    const [, second] = await Promise.all([channel.close({ drop: true }), open(client)])
    await commit(second, 0)
    assert.deepEqual(ids(), [0])
  })
})
