import { openLane, withBridge } from '../pipeline/open-lane'
import { checkOptions, readTuning } from '../tuning'
import { StreamingIngestClient } from './client'
import { loadProfile } from './load'
import { type ClientOptions, defaultPipeOf, readName, type TableClientOptions } from './options'

const OPTIONAL = ['clientName', 'profilePath', 'properties']

/**
 * Signs in and gives a client for a table, through the table's default pipe.
 * Bad credentials reject at once. A missing table shows with the first append or status.
 */
export async function createTableClient(options: TableClientOptions): Promise<StreamingIngestClient> {
  checkOptions(options, ['dbName', 'schemaName', 'tableName'], OPTIONAL)
  const tableName = readName('tableName', options.tableName)
  return connect({ ...options, pipeName: defaultPipeOf(tableName) }, tableName)
}

/** Signs in and gives a client for a pipe. Bad credentials reject at once. */
export async function createClient(options: ClientOptions): Promise<StreamingIngestClient> {
  checkOptions(options, ['dbName', 'schemaName', 'pipeName'], OPTIONAL)
  return connect(options)
}

async function connect(options: ClientOptions, tableName?: string): Promise<StreamingIngestClient> {
  const clientName = readName('clientName', options.clientName ?? 'snowfeed')
  const tuning = readTuning(options)
  return withBridge(clientName, tuning, async (bridge) => {
    const { binaryInputFormat } = await loadProfile(bridge, options, tuning, tableName)
    await bridge.call({ call: 'signIn' })
    const lane = await openLane(bridge, tuning, binaryInputFormat, { call: 'startElastic' })
    const { dbName, schemaName, pipeName } = options
    return new StreamingIngestClient(clientName, { dbName, schemaName, pipeName, binaryInputFormat }, lane)
  })
}
