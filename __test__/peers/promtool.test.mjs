import assert from 'node:assert/strict'
import { test } from 'node:test'
import { metricsText } from 'snowfeed'
import { KEY, startCollector, track } from '../collector/support.mjs'
import { startMember } from '../kafka/support.mjs'
import { MemoryCluster } from '../support/kafka.mjs'
import { emulate, start } from '../support/setup.mjs'
import { checkWithPromtool } from './support.mjs'

test('promtool finds no fault in the metrics of several clients, a collector and a Kafka sink, whatever their names', async (t) => {
  for (const clientName of ['twin', 'twin', 'a "quote", a \\ and a\nline} ❄']) {
    const { emulator, channel } = await start(t, { clientName })
    emulator.fault({ status: 503 })
    await channel.appendRowWithWait({ id: 1 })
  }
  const { batch } = await startCollector(t, { options: { writeKeys: { 'a "quote", a \\ and a\nline}': KEY } } })
  await batch([track('1')])
  await startMember(t, await emulate(t), new MemoryCluster('orders', 1).consumer(), { name: 'a "quote"\n' })
  const text = metricsText()
  assert.match(text, /^snowfeed_kafka_lag\{/m)
  assert.match(text, /^snowfeed_collector_requests_total\{/m)
  assert.match(text, /^snowfeed_ack_latency_seconds_bucket\{/m)
  const verdict = checkWithPromtool(t, text)
  if (verdict) assert.deepEqual(verdict, { status: 0, output: '' })
})
