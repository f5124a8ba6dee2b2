// Writes orders to gzipped CSV files, stages them and waits until Snowpipe has loaded each one. It needs no account.
//
//   node examples/batch-files/main.mjs
//
// For a real account, give `profilePath` instead of `properties`, a `dir` that outlasts the process, and
// `upload: putUploader(connection, stage)` or an upload to your external stage.
import { copyFile, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { startEmulator } from 'snowfeed/emulator'
import { createFileChannel } from 'snowfeed/files'

function* orders(count) {
  for (let id = 1; id <= count; id++) {
    yield { ID: id, PLACED_AT: new Date(), CENTS: 100 * (id % 90), NOTE: id % 10 ? null : 'Ring twice, "loudly"' }
  }
}

const emulator = await startEmulator()
const dir = await mkdtemp(join(tmpdir(), 'orders-'))

// The emulator's stage is a directory. For a bucket, these would be its put and delete calls.
const upload = {
  async put(localPath) {
    const name = basename(localPath)
    await copyFile(localPath, join(emulator.stageDir, name))
    console.log(`Staged ${name}`)
    return name
  },
  remove: (name) => rm(join(emulator.stageDir, name)),
}

const channel = await createFileChannel({
  dbName: 'SHOP',
  schemaName: 'PUBLIC',
  pipeName: 'ORDERS',
  properties: emulator.properties,
  dir,
  upload,
  format: 'csv',
  columnOrder: ['ID', 'PLACED_AT'],
  maxRows: 1000,
})
const count = await channel.appendAll(orders(2500))
await channel.close()
console.log(`${count} rows acknowledged, ${emulator.rows('ORDERS').length} in the table`)

await emulator.close()
await rm(dir, { recursive: true })
