// Skipping bad rows, and JSON lines, on every kind of channel that has streams.
import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { MIB, padded, range } from '../support/setup.mjs'
import { CHEAP_BODIES } from '../support/size.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const FEEDS = { needs: 'feeds' }

guarantee('5. With onBadRow, a bad row fails alone', () => {
  forEachKind('in appendAll and in a stream', FEEDS, async (rig) => {
    const { channel, close } = await rig.open({ maxBufferedBytes: MIB })
    const cycle = { id: -1 }
    cycle.self = cycle
    const badRows = [cycle, 7, padded(-2, 2 * MIB)]
    const skipped = []
    const onBadRow = (error, row) => skipped.push([error.errorCode, error.outcome, row])
    assert.equal(await channel.appendAll([{ id: 0 }, ...badRows, { id: 1 }], { onBadRow }), 2)
    await pipeline(Readable.from([{ id: 2 }, ...badRows, { id: 3 }]), channel.createWriteStream({ onBadRow }))
    await close()
    assert.deepEqual(
      skipped,
      [...badRows, ...badRows].map((row) => ['InvalidArgument', 'not-stored', row]),
    )
    rig.assertHolds(range(4))
  })

  forEachKind('in JSON lines that are several times the buffer', FEEDS, async (rig) => {
    const { channel, close } = await rig.open({ ...CHEAP_BODIES, maxBufferedBytes: MIB })
    const lines = range(3000).map((id) => JSON.stringify(padded(id)))
    const bytes = Buffer.from([...lines.slice(0, 1500), '{"id":', ...lines.slice(1500)].join('\n'))
    const skipped = []
    const stream = channel.createWriteStream({ onBadRow: (_, line) => skipped.push(line) })
    await pipeline(Readable.from([bytes.subarray(0, 10), bytes.subarray(10)]), stream)
    await close()
    assert.deepEqual(skipped, ['{"id":'])
    rig.assertHolds(range(3000))
  })
})
