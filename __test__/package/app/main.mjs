import assert from 'node:assert/strict'
import { createTableClient, StreamingIngestError } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { startEmulator } from 'snowfeed/emulator'
import { createFileChannel } from 'snowfeed/files'
import land from './land.cjs'

await assert.rejects(createClickHouseChannel({}), StreamingIngestError)
await assert.rejects(createFileChannel({}), StreamingIngestError)
console.log(await land({ createTableClient, StreamingIngestError }, { startEmulator }))
