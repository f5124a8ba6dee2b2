// Follows a growing NDJSON log, and puts each line in a table exactly once, in order, however often it is killed.
// It keeps no state of its own: a row's offset is the byte position after its line, and Snowflake commits the two together.
//
//   SNOWFLAKE_PROFILE=profile.json node examples/resumable-log/main.mjs app.ndjson
import { basename } from 'node:path'
import { parseArgs } from 'node:util'
import { connect } from 'snowfeed'
import { followLines, lineNumberAt } from './follow.mjs'

const { values, positionals } = parseArgs({ allowPositionals: true, options: { channel: { type: 'string' } } })
const [path] = positionals
if (positionals.length !== 1 || !process.env.SNOWFLAKE_PROFILE) {
  console.error('Usage: SNOWFLAKE_PROFILE=profile.json node main.mjs <log> [--channel <name>]')
  process.exit(2)
}

// A position means something in one file only, so each log needs a channel of its own.
const name = values.channel ?? basename(path).replace(/\W/g, '_')
const utf8 = new TextDecoder('utf-8', { fatal: true })

/** A full buffer refuses the row and keeps nothing of it, so it is safe to wait and append it again. */
async function append(channel, row, offset) {
  for (;;) {
    try {
      return await channel.appendRow(row, offset)
    } catch (error) {
      if (error.errorCode !== 'ReceiverSaturated') throw error
      await channel.waitForCapacity()
    }
  }
}

async function ship(snowflake) {
  const { channel, status } = await snowflake.openChannel(process.env.SNOWFLAKE_TABLE || 'LOG_LINES', { name })
  const committed = status.latestCommittedOffsetToken ?? '0'
  if (!/^\d+$/.test(committed)) throw new Error(`The offset of ${name} is not a byte position. Use another --channel.`)

  // A second signal ends the process at once, which is as safe as any other kill.
  const stop = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort())
  console.log(`Following ${path} from byte ${committed}`)

  for await (const { bytes, end } of followLines(path, Number(committed), stop.signal)) {
    try {
      const text = utf8.decode(bytes).trim()
      // JSON.parse rounds integers above 2^53, so the log should hold those as strings.
      if (text !== '') await append(channel, JSON.parse(text), String(end))
    } catch (error) {
      const isBadLine = error instanceof SyntaxError || error.code === 'ERR_ENCODING_INVALID_ENCODED_DATA'
      if (!isBadLine && error.errorCode !== 'InvalidArgument') throw error
      // The parser's own message would quote the line.
      const reason = isBadLine ? 'It is not JSON in UTF-8.' : error.message
      throw new Error(`Stopped at line ${await lineNumberAt(path, end)} of ${path}. ${reason}`)
    }
  }
}

function fail(error) {
  console.error(error.message)
  process.exitCode = 1
}

const snowflake = connect({
  clientName: 'resumable-log',
  dbName: process.env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: process.env.SNOWFLAKE_SCHEMA || 'PUBLIC',
  // The log is the real buffer, so little needs to wait in memory.
  maxBufferedBytes: 16 * 2 ** 20,
})
await ship(snowflake).catch(fail)
// Waits for every row appended so far to commit.
await snowflake.close().catch(fail)
