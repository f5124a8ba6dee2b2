import { count, percent, rate } from '../report/format.mjs'

const TABLES = 200
const RUN = 50

export function tables({ compare }) {
  const { many, inRuns, one } = compare({
    many: { trial: 'tables', tableCount: TABLES },
    inRuns: { trial: 'tables', tableCount: TABLES, run: RUN },
    one: { trial: 'tables', tableCount: 1 },
  })
  function speed(how, { rowsPerSecond }) {
    const ratio = rowsPerSecond / one.rowsPerSecond
    return {
      label: `${TABLES} tables on one connection: sensor rows a second, 50,000 outstanding, ${how}`,
      target: "≥ 70% of one table's",
      value: `${rate(rowsPerSecond)}, ${percent(ratio)} of ${rate(one.rowsPerSecond)}`,
      met: ratio >= 0.7,
    }
  }
  // These are limits, so the worst run counts rather than the median.
  const worst = (figure) => Math.max(...many.runs.map((run) => run[figure]))
  const [signIns, sockets] = [worst('signIns'), worst('peakSockets')]
  const memory = (when, figure) => ({
    label: `${TABLES} tables on one connection: ${when}`,
    target: '≤ 30 MB more than one table',
    value: `${count(many[figure])} MB, against ${count(one[figure])} MB`,
    met: many[figure] - one[figure] <= 30,
  })
  return [
    speed('each row to the next table', many),
    speed(`${RUN} rows to each table in turn`, inRuns),
    {
      label: `${TABLES} tables on one connection: sign-ins and sockets`,
      target: '1 sign-in, ≤ 32 sockets',
      value: `${signIns} and ${sockets}`,
      met: signIns === 1 && sockets <= 32,
    },
    memory('RSS once each has landed a row', 'firstRowsRssMb'),
    memory('peak RSS under that load', 'peakRssMb'),
  ]
}
