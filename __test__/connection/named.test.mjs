import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { BOUNDED, REFUSED_SIGN_IN, startConnection } from '../support/connections.mjs'
import { fill, MIB, outage, range } from '../support/setup.mjs'

describe('a Named channel on a connection', BOUNDED, () => {
  test('shares the sign-in with the tables, and keeps its order', async (t) => {
    const { connection, emulator, requests, ids } = await startConnection(t)
    const [{ channel, status }] = await Promise.all([
      connection.openChannel('ORDERS', { name: 'EU' }),
      connection.table('CLICKS').appendRowWithWait({ id: 0 }),
    ])
    assert.equal(status.latestCommittedOffsetToken, null)
    await Promise.all(range(50).map((id) => channel.appendRowWithWait({ id }, String(id))))
    assert.deepEqual(
      emulator.rows('DB.PUBLIC.ORDERS').map((row) => row.id),
      range(50),
    )
    assert.deepEqual([ids('CLICKS'), requests('token').length], [[0], 1])
  })

  test('has its own offset on each table, under the same name', async (t) => {
    const { connection, ids } = await startConnection(t)
    const tables = ['A', 'RAW.A', 'B']
    const openAll = () => Promise.all(tables.map((table) => connection.openChannel(table, { name: 'EU' })))
    const channels = (await openAll()).map(({ channel }) => channel)
    await Promise.all(channels.map((channel, id) => channel.appendRowWithWait({ id }, `offset-${id}`)))
    await Promise.all(channels.map((channel) => channel.close()))

    const offsets = (await openAll()).map(({ status }) => status.latestCommittedOffsetToken)
    assert.deepEqual(offsets, ['offset-0', 'offset-1', 'offset-2'])
    assert.deepEqual(['DB.PUBLIC.A', 'DB.RAW.A', 'DB.PUBLIC.B'].map(ids), [[0], [1], [2]])
  })

  test('cannot be opened twice, however its table is spelled', async (t) => {
    const { connection } = await startConnection(t)
    await connection.openChannel('orders', { name: 'EU' })
    const again = connection.openChannel('DB.PUBLIC."ORDERS"', { name: 'eu' })
    await assert.rejects(again, { errorCode: 'ChannelAlreadyExists' })
  })

  test('takes a pipe and an offset', async (t) => {
    const { connection, requests } = await startConnection(t)
    const options = { name: 'EU', pipeName: 'CUSTOM', offsetToken: '41' }
    const { channel, status } = await connection.openChannel('ORDERS', options)
    assert.deepEqual([channel.pipeName, status.latestCommittedOffsetToken], ['CUSTOM', '41'])
    assert.match(requests('open')[0].path, /\/pipes\/(%22)?CUSTOM(%22)?\/channels\//)
  })

  test('rejects a bad table or channel name before any request', async (t) => {
    const { connection, emulator } = await startConnection(t)
    await assert.rejects(connection.openChannel('A..B', { name: 'EU' }), { errorCode: 'InvalidArgument' })
    await assert.rejects(connection.openChannel('A', { name: 'ELASTIC' }), { errorCode: 'ElasticChannelReservedName' })
    assert.deepEqual(emulator.requests, [])
  })

  test('rejects while the sign-in is refused, and opens afterwards', async (t) => {
    const { connection, emulator, ids } = await startConnection(t)
    const end = emulator.fault({ on: 'all', times: Infinity, ...REFUSED_SIGN_IN })
    await assert.rejects(connection.openChannel('ORDERS', { name: 'EU' }), { errorCode: 'SfApiAuthError' })
    end()
    const { channel } = await connection.openChannel('ORDERS', { name: 'EU' })
    await channel.appendRowWithWait({ id: 0 }, '0')
    assert.deepEqual(ids('ORDERS'), [0])
  })

  test('draws on the same budget as the tables', async (t) => {
    const { connection, emulator } = await startConnection(t, { maxBufferedBytes: 4 * MIB })
    const { channel } = await connection.openChannel('ORDERS', { name: 'EU' })
    outage(emulator)
    const [inTable, inChannel] = [fill(connection.table('CLICKS')), fill(channel)]
    assert.ok(inChannel > 0 && inChannel < inTable / 2, `${inChannel} and ${inTable} rows`)
    assert.ok(connection.getStats().bufferedBytes <= 4 * MIB)
  })

  test('is committed and closed by the connection', async (t) => {
    const { connection, ids } = await startConnection(t, { emulator: { commitDelayMs: 200 } })
    const { channel } = await connection.openChannel('ORDERS', { name: 'EU' })
    channel.appendRow({ id: 0 }, '0')
    await connection.waitForFlush()
    assert.deepEqual(ids('ORDERS'), [0])
    channel.appendRow({ id: 1 }, '1')
    await connection.close()
    assert.deepEqual([ids('ORDERS'), channel.isClosed], [[0, 1], true])
  })
})
