// A user's main job, given what each entry point exports: land rows through an Elastic and a Named channel.
const assert = require('node:assert/strict')

module.exports = async function land({ createTableClient, StreamingIngestError }, { startEmulator }) {
  const emulator = await startEmulator()
  try {
    const { properties } = emulator
    const client = await createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'EVENTS', properties })
    const elastic = await client.getElasticChannel()
    await elastic.appendRowWithWait({ id: 1, bytes: new Uint8Array([1]), at: new Date(0) })
    assert.throws(() => elastic.appendRow('not a row'), StreamingIngestError)
    const { channel } = await client.openChannel({ name: 'ordered' })
    await channel.appendRowWithWait({ id: 2n }, '2')
    await client.close()
    return emulator.rows('EVENTS', { raw: true }).join('\n')
  } finally {
    await emulator.close()
  }
}
