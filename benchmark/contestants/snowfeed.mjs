import { createTableClient } from 'snowfeed'

/** A client with every default. */
export function openClient({ properties, caFile }) {
  if (caFile) process.env.SSL_CERT_FILE = caFile
  return createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'EVENTS', properties })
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
