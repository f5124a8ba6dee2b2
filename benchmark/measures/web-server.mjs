// What a producer costs when each turn of the event loop appends one row, as a web server's does.
import { PANELS } from '../report/chart.mjs'
import { count, ms, times, us } from '../report/format.mjs'

const PER_TURN = [
  ['Process CPU a row, one row per turn', 'One table', 0.6, {}],
  ['The same, with a promise for each row', 'With a promise each', undefined, { withWait: true }],
  ['The same, spread over 50 tables', 'Over 50 tables', 1, { tableCount: 50 }],
  ['The same, with a spool', 'With a spool', 1, { hasSpool: true }],
  ['The same, on a Named channel', 'On a Named channel', undefined, { isNamed: true }],
]

/** Every line is judged against the same plain producer, which has one table, no disk and no promises. */
export function perTurn({ compareClosely }) {
  const entries = PER_TURN.map(([label, , , options]) => [label, { trial: 'per-turn', ...options }])
  const figures = compareClosely({ plain: { trial: 'per-turn', contestant: 'plain' }, ...Object.fromEntries(entries) })
  const plain = figures.plain.cpuUsPerRow
  return PER_TURN.map(([label, title, most]) => {
    const snowfeed = figures[label].cpuUsPerRow
    return {
      label,
      target: most && `≤ ${most.toFixed(1)}× plain Node`,
      value: `${us(snowfeed)}, ${times(snowfeed / plain)} of ${us(plain)}`,
      met: most && snowfeed / plain <= most,
      bar: { panel: PANELS.cpu, title, ratio: snowfeed / plain },
    }
  })
}

export function webServer({ compare }) {
  return [1000, 5000].map((rate) => {
    const { baselineUs, plainUs, snowfeedUs } = compare({ server: { trial: 'web-server', rate } }).server
    return {
      label: `CPU added to a request in a \`node:http\` server, ${count(rate)} requests a second`,
      target: '≤ 0.9× what plain Node adds',
      value: `${us(snowfeedUs)}, ${times(snowfeedUs / plainUs)} of ${us(plainUs)}; the request itself ${us(baselineUs)}`,
      met: snowfeedUs <= 0.9 * plainUs,
      bar: { panel: PANELS.cpu, title: `A server at ${count(rate)} a second`, ratio: snowfeedUs / plainUs },
    }
  })
}

export function settle({ compare, quick }) {
  const rows = quick ? 5000 : 350_000
  const { elastic, named, failed } = compare({
    elastic: { trial: 'settle', rows },
    named: { trial: 'settle', rows, isNamed: true },
    failed: { trial: 'settle', rows, fails: true },
  })
  return [
    {
      label: `Longest block of the event loop while ${count(rows)} rows, appended one per turn, settle`,
      target: '≤ 10 ms',
      value: `${ms(elastic.longestBlockMs)}; on a Named channel ${ms(named.longestBlockMs)}; failing to a handler ${ms(failed.longestBlockMs)}`,
      met: Math.max(elastic.longestBlockMs, named.longestBlockMs, failed.longestBlockMs) <= 10,
    },
  ]
}
