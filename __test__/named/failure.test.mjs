import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connect, outage, rejection, start, until } from '../support/setup.mjs'

async function withRival(t) {
  const { emulator, client } = await start(t)
  const { channel } = await client.openChannel({ name: 'A' })
  const rival = await connect(t, emulator.properties)
  await (await rival.openChannel({ name: 'A' })).channel.appendRowWithWait({ id: 100 }, '100')
  return { channel, rival }
}

test("a close with drop leaves a rival's channel alone", async (t) => {
  const { channel, rival } = await withRival(t)
  const failed = rejection(channel.appendRowWithWait({ id: 1 }, '1'))
  await channel.close({ drop: true })
  assert.equal((await failed).errorCode, 'InvalidChannelError')
  assert.deepEqual(await rival.getLatestCommittedOffsetTokens(['A']), { A: '100' })
})

test("a failed channel does not pass off a rival's status as its own", async (t) => {
  const { channel } = await withRival(t)
  await rejection(channel.appendRowWithWait({ id: 1 }, '1'))
  await assert.rejects(channel.getChannelStatus(), { errorCode: 'InvalidChannelError' })
  await assert.rejects(channel.getLatestCommittedOffsetToken(), { errorCode: 'InvalidChannelError' })
})

test("one channel's timeout does not hide another's loss from the client's flush", async (t) => {
  const { emulator, client, channel: elastic } = await start(t)
  const { channel } = await client.openChannel({ name: 'A' })
  emulator.fault({ status: 400, when: ({ query }) => 'continuationToken' in query })
  outage(emulator)
  elastic.appendRow({ id: 0 })
  channel.appendRow({ id: 1 }, '1')
  await until(() => channel.isClosed)
  await assert.rejects(client.waitForFlush(1), { errorCode: 'InvalidChannelError' })
})

test('an async commit test and an oversized offset are refused', async (t) => {
  const { channel } = await (await start(t)).client.openChannel({ name: 'A' })
  await assert.rejects(
    channel.waitForCommit(async () => false),
    { errorCode: 'InvalidArgument' },
  )
  assert.throws(() => channel.appendRow({ id: 0 }, 'x'.repeat(70_000)), { errorCode: 'InvalidArgument' })
})
