import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { connect, emulate, incompressible, outage, range, TARGET, temporaryDirectory } from './setup.mjs'

/** Makes a stuck spool fail its test instead of hanging it. */
export const BOUNDED = { timeout: 60_000 }
export const FLUSH_MS = 30_000

/** An emulator and a spool directory that does not exist yet. Each call of `open` starts a client on both. */
export async function startSpool(t, spoolOptions) {
  const clients = []
  // Registered first, so that the clients let go of the directory before it is removed.
  t.after(() => Promise.allSettled(clients.map((client) => client.close({ waitForFlush: false }))))
  const emulator = await emulate(t)
  const dir = join(temporaryDirectory(t), 'spool')
  const spool = { dir, ...spoolOptions }
  const stored = () => emulator.rows(TARGET.tableName)

  async function open(options) {
    const client = await connect(t, emulator.properties, { spool, ...options })
    clients.push(client)
    return { client, channel: await client.getElasticChannel() }
  }

  return {
    emulator,
    dir,
    open,
    stored,
    /** For `runProgram`. */
    options: { properties: emulator.properties, spool },
    appends: () => emulator.requests.filter((request) => request.kind === 'append'),
    /** The `id` of every stored row, ascending, each once. */
    ids: () => [...new Set(stored().map((row) => row.id))].sort((a, b) => a - b),
    /** Leaves the rows in the spool, unsent, with one sync for each group. */
    async leave(...groups) {
      const end = outage(emulator)
      const { client, channel } = await open()
      for (const rows of groups) await spoolAll(channel, rows)
      await client.close({ waitForFlush: false })
      end()
    },
    /** Sends what was left, with a new client. */
    async drain() {
      const { client } = await open()
      await client.close({ timeoutMs: FLUSH_MS })
    },
  }
}

export const spoolAll = (channel, rows) => Promise.all(rows.map((row) => channel.appendRowToSpool(row)))

/** A row that takes at least `bytes` on disk. */
export const bulky = (id, bytes = 1000) => ({ id, pad: incompressible(bytes) })

/** `count` groups of `size` bulky rows, numbered from 0. */
export const bulkyGroups = (count, size, bytes) =>
  range(count).map((group) => range(size).map((index) => bulky(group * size + index, bytes)))

export const bytesIn = (dir) =>
  readdirSync(dir).reduce((sum, name) => sum + (statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0), 0)

export const damagedFiles = (dir) => readdirSync(dir).filter((name) => name.startsWith('damaged-'))

export function deadLetters(dir) {
  if (!readdirSync(dir).includes('dead-letter.ndjson')) return ''
  return readFileSync(join(dir, 'dead-letter.ndjson'), 'utf8')
}

export const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

export const errorsIn = (logs) => logs.filter((record) => record.level === 'error')

/** An answer that is recognisably about the rows, so that a spool moves them to its dead-letter file. */
export const BAD_ROWS = { status: 400, body: { code: 'ERR_CAST', message: "Cannot cast 'confidential'" } }

export const segmentsIn = (dir) => readdirSync(dir).filter((name) => /^(?!damaged-).*\.spool2$/.test(name))

/** Writes out a fixture, which holds each file of a directory, gzipped, as lines of base64. */
export function unpackFixture(name, dir) {
  const { files } = JSON.parse(readFileSync(new URL(`../fixtures/${name}`, import.meta.url)))
  mkdirSync(dir, { recursive: true })
  for (const [file, lines] of Object.entries(files)) {
    writeFileSync(join(dir, file), gunzipSync(Buffer.from(lines.join(''), 'base64')), { mode: 0o600 })
  }
}
