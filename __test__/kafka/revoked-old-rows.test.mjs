// The sink gives up a partition while rows are pending that nobody can read again, because the topic was made anew.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { metricsText } from 'snowfeed'
import { captureLogs, emulate, range, rejection, until } from '../support/setup.mjs'
import { busy, clusterOf, heldChannel, startMember } from './support.mjs'

const LOSS = /not all from offset \d on were stored/

async function startWithOldRows(t) {
  const [logs, cluster, answers] = [captureLogs(t), clusterOf(5), []]
  const target = () => heldChannel(answers)
  const { sink, consumer } = await startMember(t, await emulate(t), cluster.consumer(), { target })
  const logged = (pattern) => logs.filter(({ message }) => pattern.test(message))
  await until(() => answers.length === 5)
  cluster.replaceTopic()
  for (const id of range(9)) cluster.produce(0, JSON.stringify({ id: 100 + id }))
  consumer.assign([0])
  await until(() => logged(/made anew/).length > 0)
  async function revoke() {
    consumer.assign([])
    await until(() => /^snowfeed_kafka_lag\{.*\} 0$/m.test(metricsText()))
  }
  return { sink, answers, revoke, losses: () => logged(LOSS) }
}

test('old rows that fail after the partition was revoked are reported once', async (t) => {
  const { sink, answers, revoke, losses } = await startWithOldRows(t)
  await revoke()
  for (const { reject } of answers) reject(busy())
  await until(() => losses().length > 0, 3000)
  assert.match((await rejection(sink.close())).message, LOSS)
  assert.equal(losses().length, 1)
})

test('a close waits for the old rows of a revoked partition', async (t) => {
  const { sink, revoke } = await startWithOldRows(t)
  await revoke()
  assert.equal((await rejection(sink.close({ timeoutMs: 50 }))).errorCode, 'ChannelWaitForFlushTimeout')
})

test('old rows that are stored after the partition was revoked are no loss', async (t) => {
  const { sink, answers, revoke, losses } = await startWithOldRows(t)
  await revoke()
  const closing = sink.close()
  for (const { resolve } of answers) resolve()
  await closing
  assert.deepEqual(losses(), [])
})

test('old rows that fail after a close that did not wait are logged', async (t) => {
  const { sink, answers, losses } = await startWithOldRows(t)
  await sink.close({ waitForFlush: false })
  for (const { reject } of answers) reject(busy())
  await until(() => losses().length > 0, 3000)
})
