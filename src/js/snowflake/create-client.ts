import { ConnectionCore } from '../channel/connection-core'
import type { Target } from '../native/messages'
import { checkOptions, readName, readTuning } from '../tuning'
import { StreamingIngestClient } from './client'
import { targetOfTable } from './names'
import type { ClientOptions, ConnectionOptions, TableClientOptions } from './options'
import { loadProfile } from './profile'
import { Table } from './table'

const OPTIONAL = ['clientName', 'profilePath', 'properties']

/**
 * Signs in and gives a client for one table, through the table's default pipe, as Snowflake's own SDK does.
 * Bad credentials reject at once. A missing table shows with the first append or status. For several tables, use `connect`.
 */
export async function createTableClient(options: TableClientOptions): Promise<StreamingIngestClient> {
  checkOptions(options, ['dbName', 'schemaName', 'tableName'], OPTIONAL)
  const { dbName, schemaName } = readSchema(options)
  return openClient(options, targetOfTable(dbName, schemaName, readName('tableName', options.tableName)))
}

/** Signs in and gives a client for one pipe. Bad credentials reject at once. */
export async function createClient(options: ClientOptions): Promise<StreamingIngestClient> {
  checkOptions(options, ['dbName', 'schemaName', 'pipeName'], OPTIONAL)
  return openClient(options, readPipe(options))
}

function readSchema({ dbName, schemaName }: ConnectionOptions) {
  return { dbName: readName('dbName', dbName), schemaName: readName('schemaName', schemaName) }
}

export function readPipe(options: ConnectionOptions & { pipeName: string }): Target {
  return { ...readSchema(options), pipeName: readName('pipeName', options.pipeName), tableName: null }
}

function openClient(options: TableClientOptions | ClientOptions, target: Target): Promise<StreamingIngestClient> {
  const name = readName('clientName', options.clientName ?? 'snowfeed')
  const tuning = readTuning(options)
  return ConnectionCore.open({ name, tuning }, async (core) => {
    const { bridge } = core
    const { binaryFormat } = loadProfile(bridge, options)
    bridge.query('OpenSnowflakeSpool', { soleTarget: target, formerHost: null, adoptsNow: false })
    const table = new Table(core, target, bridge.query('OpenTable', { target }), binaryFormat)
    const signingIn = bridge.call('SignIn', { isOptional: tuning.spool !== null })
    await Promise.all([signingIn, tuning.spool && bridge.call('Adopt', {})])
    if (table.binaryFormat === undefined) await bridge.call('FetchBinaryFormat', { table: table.id })
    return new StreamingIngestClient(name, table)
  })
}
