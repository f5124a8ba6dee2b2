import type { BinaryInputFormat } from '../encode/special'
import { failure } from '../errors'
import { describeEnvironment } from '../native/environment'
import { openLane, withBridge } from '../pipeline/open-lane'
import { readTuning, warnOfUnknownOptions } from '../tuning'
import { StreamingIngestClient } from './client'
import {
  type ClientOptions,
  CONNECTION_OPTIONS,
  defaultPipeOf,
  readName,
  readProfileSource,
  type TableClientOptions,
} from './options'

/**
 * Signs in and gives a client for a table, through the table's default pipe.
 * Bad credentials reject at once. A missing table shows with the first append or status.
 */
export async function createTableClient(options: TableClientOptions): Promise<StreamingIngestClient> {
  checkOptions(options, 'tableName')
  const tableName = readName('tableName', options.tableName)
  return connect({ ...options, pipeName: defaultPipeOf(tableName) }, tableName)
}

/** Signs in and gives a client for a pipe. Bad credentials reject at once. */
export async function createClient(options: ClientOptions): Promise<StreamingIngestClient> {
  checkOptions(options, 'pipeName')
  return connect(options)
}

function checkOptions(options: unknown, targetOption: string): void {
  if (typeof options !== 'object' || options === null) {
    throw failure(
      'ConfigError',
      `Pass an object with dbName, schemaName, ${targetOption} and profilePath or properties.`,
    )
  }
  warnOfUnknownOptions(options, ['clientName', targetOption, ...CONNECTION_OPTIONS])
}

async function connect(options: ClientOptions, tableName?: string): Promise<StreamingIngestClient> {
  const clientName = readName('clientName', options.clientName ?? 'snowfeed')
  const target = {
    dbName: readName('dbName', options.dbName),
    schemaName: readName('schemaName', options.schemaName),
    pipeName: readName('pipeName', options.pipeName),
    tableName,
  }
  const tuning = readTuning(options)
  const source = readProfileSource(options)
  const defaultApplication = process.env.SS_APPLICATION || null

  return withBridge(clientName, tuning, async (bridge) => {
    const { binaryInputFormat } = await bridge.call<{ binaryInputFormat: BinaryInputFormat }>({
      call: 'connect',
      options: { target, source, tuning, defaultApplication, ...describeEnvironment() },
    })
    const lane = await openLane(bridge, tuning, binaryInputFormat, { call: 'startElastic' })
    return new StreamingIngestClient(clientName, { ...target, binaryInputFormat }, lane)
  })
}
