// Version 2 of @platformatic/kafka needs Node 22 or later, so the sink's tests run once more on a newer Node.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { isInstalled, PEERS } from './installed.mjs'
import { reasonToSkipKafka } from './kafka-broker.mjs'

const NODE = ['bin', 'node_modules/.bin'].map((bin) => join(PEERS, 'node24', bin, 'node')).find(existsSync)

for (const area of ['messages', 'offsets', 'faults']) {
  test(`the tests of ${area} pass with version 2 of @platformatic/kafka`, { skip: reasonToSkipKafka() }, (t) => {
    if (!isInstalled(t, 'node24')) return
    const file = fileURLToPath(new URL(`kafka-${area}.test.mjs`, import.meta.url))
    const env = { ...process.env, KAFKA_CLIENTS: 'platformatic-2', NODE_TEST_CONTEXT: undefined }
    const { status, stdout } = spawnSync(NODE, ['--test-reporter=tap', file], {
      env,
      encoding: 'utf8',
    })
    assert.equal(status, 0, stdout)
    assert.match(stdout, /^# pass [1-9]\d$/m)
  })
}
