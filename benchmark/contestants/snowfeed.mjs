import { createTableClient } from 'snowfeed'

/** A client with every default, apart from `tuning`. */
export function openClient({ properties, caFile }, tuning) {
  if (caFile) process.env.SSL_CERT_FILE = caFile
  return createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'EVENTS', properties, ...tuning })
}

export async function connect(server) {
  const client = await openClient(server)
  const channel = await client.getElasticChannel()
  return {
    append: (row) => channel.appendRowWithWait(row),
    flush: () => channel.initiateFlush(),
    close: () => client.close(),
  }
}
