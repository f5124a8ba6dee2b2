import { count, percent, rate, times, us } from '../report/format.mjs'
import { MAX_SDK_WINDOW } from '../trials/sdk.mjs'
import { describeSdk, isWithinSdk, sdkEntries } from './sdk.mjs'

export function overFloor({ compareClosely }) {
  const { floor, all, promised } = compareClosely({
    floor: { trial: 'floor' },
    all: { trial: 'append-all' },
    promised: { trial: 'throughput' },
  })
  const result = (label, { cpuUsPerRow }, most) => ({
    label,
    target: `≤ ${most.toFixed(1)}× zstd level 1 alone`,
    value: `${us(cpuUsPerRow)}, ${times(cpuUsPerRow / floor.cpuUsPerRow)} of ${us(floor.cpuUsPerRow)}`,
    met: cpuUsPerRow <= most * floor.cpuUsPerRow,
  })
  return [
    result('Process CPU a row in `appendAll`', all, 2),
    result('Process CPU a row with a promise each, 50,000 outstanding', promised, 2.8),
  ]
}

export function declared({ compareClosely }) {
  const trials = { 'in `appendAll`': 'append-all', 'one per turn': 'per-turn' }
  return Object.entries(trials).map(([how, trial]) => {
    const figures = compareClosely({ declared: { trial, isDeclared: true }, undeclared: { trial } })
    const [cost, base] = [figures.declared.cpuUsPerRow, figures.undeclared.cpuUsPerRow]
    return {
      label: `Process CPU a row for a declared table, ${how}`,
      target: '≤ 1.15× an undeclared one',
      value: `${us(cost)}, ${times(cost / base)} of ${us(base)}`,
      met: cost <= 1.15 * base,
    }
  })
}

export function cpu({ compare }) {
  const window = { outstanding: MAX_SDK_WINDOW, poolBytes: 2e6 }
  const figures = compare({ snowfeed: { trial: 'throughput', ...window, tls: true }, ...sdkEntries(window) })
  const describe = ({ cpuUsPerRow }) => us(cpuUsPerRow)
  return [
    {
      label: 'Process CPU per sensor row, 2,500 outstanding',
      target: "≤ 1/6 of the SDK's",
      value: `${describe(figures.snowfeed)}; ${describeSdk(figures, describe)}`,
      met: isWithinSdk(figures, 'cpuUsPerRow', 1 / 6),
    },
  ]
}

export function wire({ compare }) {
  const entry = { trial: 'throughput', rows: 50_000, warmUpSeconds: 0 }
  const { snowfeed, plain } = compare({ snowfeed: entry, plain: { ...entry, contestant: 'plain' } }, 1)
  return [
    {
      label: 'Bytes on the wire, sensor rows',
      target: '≤ 20% of raw',
      value: `${percent(snowfeed.wireFraction)}; plain Node ${percent(plain.wireFraction)}`,
      met: snowfeed.wireFraction <= 1 / 5,
    },
  ]
}

export function scale({ compare, quick }) {
  const rows = quick ? 20_000 : 2_000_000
  const { short } = compare({ short: { trial: 'throughput', rows } })
  const { long } = compare({ long: { trial: 'throughput', rows: rows * 10 } }, 1)
  const isSteady = (figure) => Math.abs(long[figure] / short[figure] - 1) <= 0.15
  const both = (figure, format) => `${format(short[figure])} and ${format(long[figure])}`
  return [
    {
      label: `Ten times the rows (${count(rows)} and ${count(rows * 10)})`,
      target: 'the same rate and peak memory, within 15%',
      value: `${both('rowsPerSecond', rate)} rows a second; ${both('peakRssMb', count)} MB`,
      met: isSteady('rowsPerSecond') && isSteady('peakRssMb'),
    },
  ]
}
