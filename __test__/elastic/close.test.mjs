import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { connect, listen, numbered, outage, range, rejection, start, until, watch } from '../support/setup.mjs'

test('close sends what is pending, through a fault, and settles its promises first', async (t) => {
  const { emulator, client, channel, ids } = await start(t)
  emulator.fault({ status: 503 })
  channel.appendRows(numbered(100))
  const append = watch(channel.appendRowWithWait({ id: 100 }))
  assert.deepEqual([client.isClosed, channel.isClosed], [false, false])
  await client.close()
  assert.deepEqual([client.isClosed, channel.isClosed, append.state], [true, true, 'resolved'])
  assert.deepEqual(ids(), range(101))
})

test('every call to close waits for the same ending', async (t) => {
  const { emulator, client, channel, ids } = await start(t)
  emulator.fault({ status: 503 })
  channel.appendRow({ id: 0 })
  const first = client.close()
  await client.close()
  assert.deepEqual(ids(), [0])
  await first
  await client.close()
})

test('a closed client and its channel refuse other work', async (t) => {
  const { client, channel } = await start(t)
  await client.close()
  const closed = { errorCode: 'ClosedClientError', httpStatusCode: 409 }
  await assert.rejects(client.getElasticChannel(), closed)
  await assert.rejects(client.waitForFlush(), closed)
  assert.throws(() => client.initiateFlush(), closed)
  await assert.rejects(channel.getChannelStatus(), { httpStatusCode: 409 })
  assert.throws(() => channel.appendRow({ id: 0 }), { errorCode: 'ClosedElasticChannelError' })
  await assert.rejects(channel.appendAll(numbered(1)), { errorCode: 'ClosedElasticChannelError' })
})

test('a close that times out settles every append, and says what may have been stored', async (t) => {
  const { emulator, client, channel, appends } = await start(t, { maxInFlightRequests: 1 })
  const heard = listen(channel)
  emulator.fault({ hang: true, stage: 'after' })
  const sent = rejection(channel.appendRowWithWait({ id: 0 }, 'sent'))
  await until(() => appends().length === 1)
  const queued = rejection(channel.appendRowWithWait({ id: 1 }, 'queued'))
  await assert.rejects(client.close({ timeoutMs: 50 }), { errorCode: 'ClientWaitForFlushTimeout' })
  assert.deepEqual(
    [await sent, await queued].map((error) => [error.errorCode, error.outcome]),
    [
      ['ClosedClientError', 'unknown'],
      ['ClosedClientError', 'not-stored'],
    ],
  )
  assert.deepEqual(heard.errors.flatMap((detail) => detail.appendTokens).sort(), ['queued', 'sent'])
  assert.deepEqual(heard.errors.flatMap((detail) => detail.rows).sort(), ['{"id":0}', '{"id":1}'])
  assert.equal(client.isClosed, true)
})

test('close without a flush rejects pending appends and stops retrying', async (t) => {
  const { emulator, client, channel, appends, ids } = await start(t)
  const end = outage(emulator)
  const append = rejection(channel.appendRowWithWait({ id: 0 }))
  const flush = watch(channel.waitForFlush())
  await until(() => appends()[0]?.status === 503)
  await client.close({ waitForFlush: false })
  assert.equal((await append).errorCode, 'ClosedClientError')
  await until(() => flush.state !== 'pending')
  // An absence takes time to show: let a request on its way arrive, then outlast the next backoff.
  await delay(100)
  end()
  await delay(500)
  assert.deepEqual(ids(), [])
})

test('close ends a status call that hangs', async (t) => {
  const { emulator, client, channel, requests } = await start(t)
  emulator.fault({ on: 'status', hang: true })
  const status = watch(channel.getChannelStatus())
  await until(() => requests('status').length === 1)
  await client.close()
  await until(() => status.state === 'rejected')
  assert.equal(status.error.httpStatusCode, 409)
})

test('close with a bad option leaves the client open', async (t) => {
  const { client } = await start(t)
  await assert.rejects(async () => client.close({ timeoutMs: -1 }), { errorCode: 'InvalidArgument' })
  assert.equal(client.isClosed, false)
})

test('disposing of a client closes it, with a flush', async (t) => {
  const { client, channel, ids } = await start(t)
  channel.appendRow({ id: 0 })
  await client[Symbol.asyncDispose]()
  assert.deepEqual([client.isClosed, ids()], [true, [0]])
})

test('closing one client leaves another at work', async (t) => {
  const { emulator, channel, ids } = await start(t)
  const other = await connect(t, emulator.properties)
  emulator.fault({ status: 503 })
  const append = channel.appendRowWithWait({ id: 0 })
  await other.close({ waitForFlush: false })
  await append
  assert.deepEqual(ids(), [0])
})
