// How messages become rows, against a real broker.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { defineTable } from 'snowfeed'
import { incompressible, range, rejection, until, watch } from '../support/setup.mjs'
import { loadPeer } from './installed.mjs'
import { idsFrom, numbered, TABLE, withEachClient } from './kafka-support.mjs'

withEachClient('messages', (setUp) => {
  test('values pass through with every digit, and close commits and leaves the group', async (t) => {
    const it = await setUp(t, { emulator: { commitDelayMs: 500 } })
    const value = '{"id":12345678901234567890123,"amount":0.10000000000000000001,"text":"é"}'
    await it.produce([{ value }, { value: '{\n  "id": 2\n}\n' }])
    await it.produce(numbered(3, 5), { compression: loadPeer('kafka-clients', 'kafkajs').CompressionTypes.GZIP })
    const sink = await it.start()
    await until(() => it.metric('messages_total') === 4)
    assert.equal((await it.members()).length, 1)
    await sink.close()
    await sink.done
    assert.deepEqual(it.emulator.rows(TABLE, { raw: true }), [value, '{"id":2}', '{"id":3}', '{"id":4}'])
    assert.deepEqual(await it.groupOffsets(), [4])
    assert.deepEqual(await it.members(), [])
    assert.deepEqual(it.logs(), [])
    assert.equal(it.connection.isClosed, false)
  })

  test("tombstones and what toRow skips are counted, and the group's offset passes them", async (t) => {
    const it = await setUp(t)
    await it.produce([...numbered(0, 4), { key: 'a', value: null }, { key: 'b', value: null }])
    const toRow = async ({ value }) => (JSON.parse(value).id % 2 ? null : JSON.parse(value))
    await it.start({ toRow })
    await it.committed(6)
    assert.deepEqual(it.ids(), [0, 2])
    const names = ['messages_total', 'tombstones_total', 'skipped_messages_total', 'bad_messages_total', 'lag']
    assert.deepEqual(names.map(it.metric), [6, 2, 2, 0, 0])
  })

  test('toRow gets one shape of message, and its rows keep their order however long it takes', async (t) => {
    const it = await setUp(t)
    const headers = { trace: 'abc', twice: ['first', 'last'] }
    await it.produce([{ key: 'k', value: '\0\0{"id":0,"n":1.000}', timestamp: '1700000000000', headers }])
    await it.produce(numbered(1, 50))
    const given = []
    const toRow = (message) => {
      given.push(message)
      if (message.offset === 0) return message.value.subarray(2)
      return message.offset % 3 ? String(message.value) : nextTurn(new Map([['id', message.offset]]))
    }
    await it.start({ toRow })
    await it.landed(50)
    assert.deepEqual(it.ids(), range(50))
    assert.equal(it.emulator.rows(TABLE, { raw: true })[0], '{"id":0,"n":1.000}')
    assert.deepEqual(given[0], {
      topic: it.name,
      partition: 0,
      offset: 0,
      timestamp: 1_700_000_000_000,
      timestampType: 'CreateTime',
      key: Buffer.from('k'),
      value: Buffer.from('\0\0{"id":0,"n":1.000}'),
      headers: { trace: Buffer.from('abc'), twice: Buffer.from('last') },
    })
    assert.deepEqual([given[1].key, given[1].headers], [null, {}])
  })

  for (const [how, toRow] of [
    ['JSON', undefined],
    ['objects', ({ value }) => JSON.parse(value)],
    ['instances', ({ value }) => ({ toJSON: () => JSON.parse(value) })],
  ]) {
    test(`metadata is added to ${how}, in the connector's shape`, async (t) => {
      const it = await setUp(t)
      const timestamp = '1700000000000'
      await it.produce([
        { value: '{"id":0} \n', key: 'a"b', headers: { h: 'v', raw: Buffer.from([0xff, 0xfe]) }, timestamp },
        { value: '{ }', key: Buffer.from([0xc3]), timestamp },
        { value: '{"RECORD_METADATA":"forged"}', timestamp },
      ])
      const startedAt = Date.now()
      await it.start({ metadata: true, toRow })
      await it.landed(3)
      const rows = it.emulator.rows(TABLE)
      for (const { RECORD_METADATA } of rows) {
        assert.ok(RECORD_METADATA.SnowflakeConnectorPushTime >= startedAt)
        delete RECORD_METADATA.SnowflakeConnectorPushTime
      }
      const common = { topic: it.name, partition: 0, CreateTime: Number(timestamp) }
      assert.deepEqual(rows, [
        { id: 0, RECORD_METADATA: { ...common, offset: 0, key: 'a"b', headers: { h: 'v', raw: '//4=' } } },
        { RECORD_METADATA: { ...common, offset: 1, key: 'ww==' } },
        { RECORD_METADATA: { ...common, offset: 2 } },
      ])
    })
  }

  test('a bad message stops the sink at its offset, each time, after the rows before it have landed', async (t) => {
    const it = await setUp(t)
    await it.produce([...numbered(0, 3), { value: '{"card":4111111111111111' }, ...numbered(4, 6)])
    for (const _ of range(2)) {
      const error = await rejection((await it.start()).done)
      assert.equal(error.errorCode, 'InvalidArgument')
      assert.match(error.message, new RegExp(`topic ${it.name}, partition 0, offset 3 is bad`))
      assert.doesNotMatch(error.message + it.logs(), /4111/)
      assert.deepEqual([it.ids(), await it.groupOffsets(), await it.members()], [[0, 1, 2], [3], []])
    }
  })

  test('with onBadMessage, a bad message is skipped only once the call has ended', async (t) => {
    const it = await setUp(t)
    await it.produce([...numbered(0, 1), { value: '[1]' }, ...numbered(2, 3)])
    let release
    const sink = await it.start({ onBadMessage: () => new Promise((resolve) => (release = resolve)) })
    await it.committed(1)
    assert.deepEqual([it.ids(), it.metric('lag'), watch(sink.done).state], [[0], 2, 'pending'])
    release()
    await it.committed(3)
    assert.deepEqual([it.ids(), it.metric('bad_messages_total')], [[0, 2], 1])
  })

  test('every kind of bad message reaches onBadMessage, and the rest land', async (t) => {
    const Events = defineTable(TABLE, { id: 'NUMBER NOT NULL', text: 'VARCHAR' })
    const it = await setUp(t, { emulator: { tables: [Events] } })
    const values = ['{"id":0}', '', 'null', '{"id":"x"}', '{"id":4,"other":1}', 'throw', 'reject', 'forget', 'huge']
    await it.produce([...values.map((value) => ({ value })), ...numbered(9, 11)])
    const special = {
      throw: () => JSON.parse('secret'),
      reject: () => Promise.reject(new Error('secret')),
      forget: () => undefined,
      huge: () => ({ id: 8, text: incompressible(5_000_000) }),
    }
    const bad = new Map()
    await it.start({
      target: Events,
      toRow: ({ value }) => (String(value) in special ? special[value]() : value),
      onBadMessage: (error, { offset }) => bad.set(offset, error),
    })
    await it.committed(11)
    assert.deepEqual(it.ids(), [0, 9, 10])
    assert.deepEqual([...bad.keys()], idsFrom(1, 9))
    assert.deepEqual([bad.get(3).column, bad.get(4).column, bad.get(6).cause.message], ['id', 'other', 'secret'])
    assert.match(bad.get(8).message, /offset 8 is bad. Its row is too large/)
    for (const { message } of bad.values()) assert.doesNotMatch(message, /secret/)
  })

  test('a message is not skipped if onBadMessage rejects', async (t) => {
    const it = await setUp(t)
    await it.produce([...numbered(0, 1), { value: 'x' }, ...numbered(2, 3)])
    const cause = new Error('The dead-letter topic is down.')
    const error = await rejection((await it.start({ onBadMessage: () => Promise.reject(cause) })).done)
    assert.match(error.message, /offset 1 is bad.*onBadMessage threw/)
    assert.deepEqual([error.cause, it.ids(), await it.groupOffsets()], [cause, [0], [1]])
  })

  test('aborted messages are left out, and markers and compaction leave gaps that raise no alarm', async (t) => {
    const it = await setUp(t, { likeKafka: true })
    let offset = 0
    const produce = async (...keys) => {
      for (const key of keys) await it.produce(numbered(offset, ++offset, { key }))
    }
    await produce('compacted', 'aborted', 'abort', 'committed', 'commit', 'aborted', 'abort', 'compacted', 'plain')
    const first = await it.start()
    await it.committed(9)
    // The fetches that follow have a marker alone, and then a gap before a marker.
    await produce('commit')
    await it.committed(10)
    await produce('compacted', 'commit')
    await produce('plain')
    await it.committed(13)
    await first.close()
    await produce('committed', 'commit')
    const second = await it.start()
    await it.committed(15)
    await second.close()
    await it.kafka.deleteBefore(it.name, 15)
    await produce('plain')
    const third = await it.start()
    await it.committed(16)
    await third.close()
    assert.deepEqual([it.ids(), it.logs()], [[3, 8, 12, 13, 15], []])
  })

  test('a transaction that was aborted with no message takes no committed one with it', async (t) => {
    const it = await setUp(t, { likeKafka: true })
    const keys = ['aborted', 'abort', 'committed', 'commit', 'abort', 'plain']
    for (const [offset, key] of keys.entries()) await it.produce(numbered(offset, offset + 1, { key }))
    await it.start()
    await it.committed(6)
    assert.deepEqual(it.ids(), [2, 5])
  })

  test('a topic that does not exist, and a consumer that is in use, are refused at the start', async (t) => {
    const it = await setUp(t)
    const missing = await rejection(it.start({ topics: { 'no-such-topic': TABLE } }))
    assert.deepEqual([missing.errorCode, /no-such-topic/.test(missing.message)], ['KafkaError', true])
    const { consumer } = await it.start()
    assert.match((await rejection(it.start({ consumer }))).message, /consumer is in use/)
    await it.produce(numbered(0, 1))
    await it.landed(1)
  })

  test('a table that does not exist stops the sink', async (t) => {
    const it = await setUp(t, { emulator: { tables: [] } })
    const error = await rejection(it.start().then(({ done }) => done))
    assert.equal(error.errorCode, 'SfApiNotFoundError')
    assert.deepEqual(await it.members(), [])
  })
})
