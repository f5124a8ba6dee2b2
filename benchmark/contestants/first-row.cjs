// A process that has loaded nothing else: the time from before `require` to snowfeed's first acknowledgement.
async function timeFirstRow({ properties, row }) {
  const startMs = performance.now()
  const { createTableClient } = require('snowfeed')
  const client = await createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'EVENTS', properties })
  await (await client.getElasticChannel()).appendRowWithWait(row)
  return performance.now() - startMs
}

timeFirstRow(JSON.parse(require('node:fs').readFileSync(0, 'utf8'))).then(console.log)
