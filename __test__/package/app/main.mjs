import assert from 'node:assert/strict'
import { createTableClient, StreamingIngestError } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { createCollector } from 'snowfeed/collector'
import { startEmulator } from 'snowfeed/emulator'
import { createFileChannel } from 'snowfeed/files'
import { startKafkaSink } from 'snowfeed/kafka'
import transport from 'snowfeed/pino'
import land from './land.cjs'

await assert.rejects(createClickHouseChannel({}), StreamingIngestError)
await assert.rejects(createFileChannel({}), StreamingIngestError)
await assert.rejects(startKafkaSink({}), StreamingIngestError)
assert.throws(() => createCollector({}), StreamingIngestError)
assert.throws(() => transport({}), StreamingIngestError)
console.log(await land({ createTableClient, StreamingIngestError }, { startEmulator }))
