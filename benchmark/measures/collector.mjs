import { count, ms, percent, rate } from '../report/format.mjs'

const [CONNECTIONS, BATCH, BATCH_CONNECTIONS] = [256, 100, 16]

function figuresOf({ ratio, p99Ms, bareP99Ms, runs }, ours, bare) {
  const refusals = runs.reduce((sum, run) => sum + run.refusals, 0)
  return `${rate(ours)}, ${percent(ratio)} of ${rate(bare)}; p99 ${ms(p99Ms)}, against ${ms(bareP99Ms)}; ${count(refusals)} refused`
}

export function collector({ compare }) {
  const { single, batched } = compare({
    single: { trial: 'collector', connections: CONNECTIONS },
    batched: { trial: 'collector', connections: BATCH_CONNECTIONS, batch: BATCH },
  })
  return [
    {
      label: `\`snowfeed collect\`: requests a second, one event each, ${CONNECTIONS} connections`,
      target: '≥ 60% of a bare server',
      value: figuresOf(single, single.requestsPerSecond, single.bareRequestsPerSecond),
      met: single.ratio >= 0.6,
    },
    {
      label: `\`snowfeed collect\`: events a second in batches of ${BATCH}, ${BATCH_CONNECTIONS} connections`,
      value: figuresOf(batched, batched.requestsPerSecond * BATCH, batched.bareRequestsPerSecond * BATCH),
    },
  ]
}
