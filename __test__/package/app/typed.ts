import { createServer } from 'node:http'
import {
  ChannelStatus,
  connect,
  createTableClient,
  defineTable,
  type ErrorCode,
  fanOut,
  StreamingIngestError,
  type UnorderedChannel,
} from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { createCollector, type SegmentRow, segmentTable } from 'snowfeed/collector'
import { startEmulator } from 'snowfeed/emulator'
import { createFileChannel, type FileChannelOptions } from 'snowfeed/files'
import { type KafkaSinkOptions, startKafkaSink } from 'snowfeed/kafka'

interface Reading {
  id: number
  celsius?: number
}

export async function use(reading: Reading, fileOptions: FileChannelOptions): Promise<boolean> {
  const { properties } = await startEmulator()
  const client = await createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'T', properties })
  const elastic = await client.getElasticChannel<Reading>()
  const untyped = await client.getElasticChannel()
  const { channel: named } = await client.openChannel<Reading>({ name: 'ordered' })
  const house = await createClickHouseChannel<Reading>({ url: 'http://127.0.0.1', database: 'db', table: 't' })
  const files = await createFileChannel<Reading>(fileOptions)
  const all = fanOut<Reading>({ elastic, house, files })
  for (const channel of [elastic, untyped, named, house, files, all]) channel.appendRow(reading)
  const unordered: UnorderedChannel<Reading>[] = [elastic, house, files, all]
  house.setErrorHandler(({ error }): StreamingIngestError => error)

  // As in programs for Snowflake's SDK.
  const status: unknown = await named.getChannelStatus()
  const code: ErrorCode = 'MemoryThresholdExceeded'
  if (status instanceof ChannelStatus && status.rowsErrorCount > 0) unordered[0].appendRow(reading, code)

  // @ts-expect-error a wrong column name
  elastic.appendRow({ id: 1, celcius: 20 })
  // @ts-expect-error a wrong column type
  house.appendRow({ id: '1' })
  // @ts-expect-error a missing column
  files.appendRow({ celsius: 20 })
  // @ts-expect-error a row that is not an object
  untyped.appendRow('text')
  // @ts-expect-error an offset token is a string
  named.appendRow(reading, 1)
  // @ts-expect-error no such compression
  createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'T', compression: 'lz4' })

  return client.close().then(
    () => false,
    (error: unknown) => error instanceof StreamingIngestError && error.retryable,
  )
}

export function collect(): void {
  const [snowflake, writeKeys] = [connect(), { web: process.env.WRITE_KEY }]
  const channel = snowflake.table(segmentTable('EVENTS'))
  const readings = snowflake.table<Reading>('READINGS')
  createServer(createCollector({ channel, writeKeys }).handle)
  createCollector({ channel, writeKeys, transform: (row) => (row.USER_ID ? { ...row, NAME: 'masked' } : null) })
  createCollector({ channel: (row: SegmentRow) => snowflake.table(row.TYPE), writeKeys })
  createCollector({ channel: (row) => snowflake.table(row.TYPE), writeKeys })
  createCollector({ channel: fanOut({ channel }), writeKeys })
  createCollector({ channel: readings, writeKeys, transform: (row) => ({ id: Number(row.ID) }) })

  // @ts-expect-error a row has no such column
  createCollector({ channel, writeKeys, transform: (row) => (row.USER ? row : null) })
  // @ts-expect-error this table needs a transform
  createCollector({ channel: readings, writeKeys })
  // @ts-expect-error transform cannot be async
  createCollector({ channel, writeKeys, transform: async (row) => row })
}

export async function sink(consumer: KafkaSinkOptions['consumer']): Promise<void> {
  const [connection, Readings] = [connect(), defineTable('READINGS', { ID: 'NUMBER NOT NULL' })]
  const house = await createClickHouseChannel<Reading>({ url: 'http://127.0.0.1', database: 'db', table: 't' })
  const topics = { named: 'DB.PUBLIC.T', declared: Readings, elastic: connection.table(Readings), house }
  const { done } = await startKafkaSink({ consumer, name: 'n', topics, connection, toRow: async ({ value }) => value })

  // @ts-expect-error a connection is not a consumer
  startKafkaSink({ consumer: connection, name: 'n', topics })
  // @ts-expect-error toRow must give a row or null
  startKafkaSink({ consumer, name: 'n', topics, toRow() {} })
  return done
}
