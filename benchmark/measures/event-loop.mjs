import { ms, rate, us } from '../report/format.mjs'

const PACE = 100_000

export function appendTime({ compare }) {
  const { calls, flatOut } = compare({
    calls: { trial: 'append-time' },
    flatOut: { trial: 'throughput', seconds: 0.5 },
  })
  return [
    {
      label: 'Event-loop time per sensor row with a promise',
      value: `${us(calls.usPerRow)} in the append call, ${us(flatOut.busyUsPerRow)} with settling and garbage collection`,
    },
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
