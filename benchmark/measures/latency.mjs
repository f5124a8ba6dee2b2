// Measures that are bound by the round trip. Each is judged by the one that its own trial measured.
import { ms, percent } from '../report/format.mjs'
import { describeSdk, isWithinSdk, sdkEntries } from './sdk.mjs'

export function smallWindow({ compare }) {
  const window = { outstanding: 500, poolBytes: 2e6 }
  const inNode = { trial: 'throughput', ...window, tls: true, probe: true }
  const figures = compare({ snowfeed: inNode, plain: { ...inNode, contestant: 'plain' }, ...sdkEntries(window) })
  const share = ({ rowsPerSecond, roundTripMs }) => (rowsPerSecond * roundTripMs) / 1000 / window.outstanding
  const describe = (figure) => percent(share(figure))
  return [
    {
      label: 'A window of 500 rows',
      target: '≥ 80% of 500 rows per round trip',
      value: `${describe(figures.snowfeed)}; plain Node ${describe(figures.plain)}; ${describeSdk(figures, describe)}`,
      met: share(figures.snowfeed) >= 0.8,
    },
  ]
}

export function coldStart({ compare }) {
  const figures = compare({ snowfeed: { trial: 'cold-start' }, ...sdkEntries({ task: 'cold', poolBytes: 1 }) })
  const { coldStartMs, roundTripMs, runs } = figures.snowfeed
  const requests = Math.max(...runs.map((run) => run.requests))
  const own = `${ms(coldStartMs)}, of which ${ms(requests * roundTripMs)} in ${requests} round trips`
  return [
    {
      label: 'Cold start, to the first acknowledgement',
      target: "3 round trips, ≤ half the SDK's time",
      value: `${own}; ${describeSdk(figures, (sdk) => ms(sdk.coldStartMs))}`,
      met: requests <= 3 && isWithinSdk(figures, 'coldStartMs', 1 / 2),
    },
  ]
}

export function idleAcknowledgement({ compare }) {
  const figures = compare({ snowfeed: { trial: 'idle' }, ...sdkEntries({ task: 'idle', poolBytes: 1 }) })
  const describe = ({ acknowledgementMs }) => ms(acknowledgementMs)
  return [
    { label: 'Round trip of a bare keep-alive request', value: ms(figures.snowfeed.roundTripMs) },
    {
      label: 'One row on an idle channel',
      target: 'within 2 ms of the round trip',
      value: `${describe(figures.snowfeed)}; ${describeSdk(figures, describe)}`,
      met: figures.snowfeed.excessMs <= 2,
    },
  ]
}
