const assert = require('node:assert/strict')
const { createClickHouseChannel } = require('snowfeed/clickhouse')
const { createFileChannel } = require('snowfeed/files')
const snowfeed = require('snowfeed')
const land = require('./land.cjs')

async function main() {
  // The entry points share one error class.
  await assert.rejects(createClickHouseChannel({}), snowfeed.StreamingIngestError)
  await assert.rejects(createFileChannel({}), snowfeed.StreamingIngestError)
  assert.throws(() => require('snowfeed/collector').createCollector({}), snowfeed.StreamingIngestError)
  await assert.rejects(require('snowfeed/kafka').startKafkaSink({}), snowfeed.StreamingIngestError)
  assert.throws(() => require('snowfeed/pino')({}), snowfeed.StreamingIngestError)
  console.log(await land(snowfeed, require('snowfeed/emulator')))
}

main()
