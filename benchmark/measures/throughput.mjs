import { PANELS } from '../report/chart.mjs'
import { rate, times } from '../report/format.mjs'
import { SHAPES } from '../shapes.mjs'

function race({ compareClosely }, shape) {
  const figures = compareClosely({
    snowfeed: { trial: 'throughput', shape, contestant: 'snowfeed' },
    plain: { trial: 'throughput', shape, contestant: 'plain' },
  })
  const [snowfeed, plain] = Object.values(figures).map(({ rowsPerSecond }) => rowsPerSecond)
  const { title } = SHAPES[shape]
  const [least, outstanding] = shape === 'sensor' ? [2.5, '50,000'] : [1.5, '16 MB']
  return {
    label: `Rows a second with a promise each, ${outstanding} outstanding: ${title}`,
    target: `≥ ${least}× plain Node`,
    value: `${rate(snowfeed)}, ${times(snowfeed / plain)} of ${rate(plain)}`,
    met: snowfeed / plain >= least,
    bar: { panel: PANELS.rate, title, ratio: snowfeed / plain },
  }
}

export const throughputMeasures = Object.fromEntries(
  Object.keys(SHAPES).map((shape) => [shape, (runner) => [race(runner, shape)]]),
)
