// Opens a channel from a plan. A plan is plain data, so that a child process can open the same channel as a test.
// Each opener gives the `channel`, the `close` that its user would call, and the `owner` behind it if there is one.
import { randomUUID } from 'node:crypto'
import { copyFile, rename, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { connect, createTableClient, fanOut } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { createFileChannel } from 'snowfeed/files'

const ownedBy = (owner, channel) => ({ owner, channel, close: (options) => owner.close(options) })
const standalone = (channel) => ({ channel, close: (options) => channel.close(options) })

/** Gives a Named channel the calls of the others. Its own flush means only accepted, so its owner's stands in. */
function withOffsets(owner, { channel }) {
  const prefix = randomUUID().slice(0, 8)
  let count = 0
  const next = () => `${prefix}-${count++}`
  return ownedBy(owner, {
    named: channel,
    appendRow: (row) => void channel.appendRow(row, next()),
    appendRows: (rows) => void channel.appendRows(rows, next(), next()),
    appendRowWithWait: (row) => channel.appendRowWithWait(row, next()),
    waitForFlush: (wait) => owner.waitForFlush(wait),
    waitForCapacity: (wait) => channel.waitForCapacity(wait),
  })
}

const OPENERS = {
  async elastic(options) {
    const client = await createTableClient(options)
    return ownedBy(client, await client.getElasticChannel())
  },
  async table({ tableName, ...options }) {
    const connection = connect(options)
    return ownedBy(connection, connection.table(tableName))
  },
  async named(options) {
    const client = await createTableClient(options)
    return withOffsets(client, await client.openChannel({ name: 'ORDERS' }))
  },
  async namedOnConnection({ tableName, ...options }) {
    const connection = connect(options)
    return withOffsets(connection, await connection.openChannel(tableName, { name: 'ORDERS' }))
  },
  clickhouse: async (options) => standalone(await createClickHouseChannel(options)),
  async files({ stageDir, ...options }) {
    const upload = {
      // A real stage shows a file whole or not at all, and an earlier channel's announcement may arrive at any time.
      async put(path) {
        const unfinished = join(stageDir, randomUUID())
        await copyFile(path, unfinished)
        await rename(unfinished, join(stageDir, basename(path)))
        return basename(path)
      },
      remove: (name) => rm(join(stageDir, name)),
    }
    return standalone(await createFileChannel({ ...options, upload }))
  },
}

async function openFanOut(plans, tuning) {
  const legs = {}
  for (const [name, plan] of Object.entries(plans)) legs[name] = await open(plan, tuning)
  const channel = fanOut(Object.fromEntries(Object.entries(legs).map(([name, leg]) => [name, leg.channel])))
  // The legs' owners close without a flush and without a say, so that they cannot make up for the fan-out.
  const release = () => Promise.allSettled(Object.values(legs).map((leg) => leg.close({ waitForFlush: false })))
  return { channel, legs, close: (options) => channel.close(options).finally(release) }
}

/** `tuning` goes to every leg, and its `maxSpoolBytes` to every spool. */
export function open({ type, legs, options }, tuning = {}) {
  if (legs) return openFanOut(legs, tuning)
  const { maxSpoolBytes: maxBytes, ...rest } = tuning
  const spool = options.spool && { spool: { ...options.spool, maxBytes } }
  return OPENERS[type]({ ...options, ...rest, ...spool })
}
