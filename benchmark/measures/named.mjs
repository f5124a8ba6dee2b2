import { percent } from '../report/format.mjs'
import { MAX_BYTES_A_SECOND } from '../server/named-channel.mjs'

export function named({ compare, quick }) {
  // The limit is per second, so only whole seconds say anything.
  const { bytesPerSecond, runs } = compare({ snowfeed: { trial: 'named', seconds: quick ? 1 : 4 } }).snowfeed
  const refusals = runs.reduce((sum, run) => sum + run.refusals, 0)
  return [
    {
      label: 'One Named channel',
      target: '≥ 90% of the 20 MB/s limit, no 429',
      value: `${percent(bytesPerSecond / MAX_BYTES_A_SECOND)}, ${refusals} refused with 429`,
      met: bytesPerSecond >= 0.9 * MAX_BYTES_A_SECOND && refusals === 0,
    },
  ]
}
