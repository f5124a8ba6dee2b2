import { ms, rate, times, us } from '../report/format.mjs'

const PACE = 100_000

export function appendTime({ compare }) {
  const { calls, loop, flatOut } = compare({
    calls: { trial: 'append-time' },
    loop: { trial: 'stringify' },
    flatOut: { trial: 'throughput', seconds: 0.5 },
  })
  const stringifyUs = 1e6 / loop.rowsPerSecond
  const describe = (value) => `${us(value)}, ${times(value / stringifyUs)} JSON.stringify`
  return [
    {
      label: 'Event-loop time in the append call, per sensor row',
      target: '≤ 0.5× JSON.stringify',
      value: describe(calls.usPerRow),
      met: calls.usPerRow <= 0.5 * stringifyUs,
    },
    { label: 'All main-thread time per sensor row, settlement included', value: describe(flatOut.busyUsPerRow) },
  ]
}

export function loopDelay({ compare }) {
  const { paced, idle } = compare({
    paced: { trial: 'loop-delay', pace: PACE },
    idle: { trial: 'loop-delay', pace: 0 },
  })
  return [
    {
      label: 'Event-loop delay, p99, at 100,000 rows a second',
      target: 'within 2 ms of an idle process',
      value: `${ms(paced.p99Ms)} at ${rate(paced.rowsPerSecond)} rows a second; idle ${ms(idle.p99Ms)}`,
      met: paced.p99Ms - idle.p99Ms <= 2 && paced.rowsPerSecond >= 0.95 * PACE,
    },
  ]
}
