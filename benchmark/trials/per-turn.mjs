// Process CPU for each row, when each turn of the event loop appends one. The turn itself is included.
import { connectForServer } from '../contestants/index.mjs'
import { cpuPerRow } from '../cpu.mjs'
import { directoryOnDisk } from '../disk.mjs'
import { CHANNEL_NAME } from '../server/answers.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { oncePerTurn } from '../turns.mjs'

export default async function perTurn(options) {
  const {
    contestant = 'snowfeed',
    tableCount,
    withWait,
    hasSpool,
    isNamed,
    isDeclared,
    seconds = 1.5,
    warmUpSeconds = 0.7,
  } = options
  const [sink, { next }] = await Promise.all([startSink(), buildPool('sensor', options)])
  const settings = { tableCount, withWait, isDeclared, channelName: isNamed && CHANNEL_NAME }
  if (hasSpool) settings.spool = { dir: directoryOnDisk() }
  const { append, waitForFlush } = await connectForServer(contestant, sink, settings)

  async function appendFor(spell) {
    const rows = await oncePerTurn(() => append(next()), spell)
    await waitForFlush()
    return rows
  }
  // A Named channel takes 20 MB a second, which these rows would outrun until the buffer was full.
  const turns = isNamed ? 80_000 : Infinity
  await appendFor({ seconds: warmUpSeconds, turns })
  return cpuPerRow(() => appendFor({ seconds, turns }))
}
