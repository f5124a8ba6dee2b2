import assert from 'node:assert/strict'
import { MIB } from '../support/setup.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const maxBufferedBytes = 8 * MIB
const SHAPES = {
  tiny: 'tiny rows, each with a promise and a token or an offset',
  tokens: 'tiny rows, each with a token or an offset of 2,000 characters',
  large: 'large rows that do not compress',
  batches: 'batches that nobody listens to',
}
/** V8 grows its young generation by up to 32 MB for any program that makes objects, with or without a channel. */
const SMALL_YOUNG_GENERATION = '--max-semi-space-size=2'
const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`

guarantee(
  '7. Memory stays within 1.5 x maxBufferedBytes + 32 MB',
  () => {
    for (const [shape, name] of Object.entries(SHAPES)) {
      forEachKind(`in an outage, with ${name}`, { concurrency: 2 }, async (rig, t) => {
        rig.cause('outage')
        const run = { args: [shape], tuning: { maxBufferedBytes }, execArgv: [SMALL_YOUNG_GENERATION] }
        const { code, stdout, stderr } = await rig.run('flood.mjs', run).exited
        assert.equal(code, 0, stderr)
        const { acceptedBytes, grownBytes } = JSON.parse(stdout)
        // Each leg of a fan-out has a budget of its own.
        const limitBytes = 1.5 * maxBufferedBytes * rig.legs.length + 32e6
        const summary = `${megabytes(acceptedBytes)} of appends took ${megabytes(grownBytes)} of ${megabytes(limitBytes)}`
        t.diagnostic(summary)
        assert.ok(acceptedBytes > maxBufferedBytes / 5 && grownBytes <= limitBytes, summary)
      })
    }
  },
  { concurrency: false },
)
