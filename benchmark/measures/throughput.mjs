import { rate, times } from '../report/format.mjs'
import { SHAPES } from '../shapes.mjs'

function race({ compare }, shape) {
  const figures = compare({
    snowfeed: { trial: 'throughput', shape, contestant: 'snowfeed' },
    loop: { trial: 'stringify', shape },
    plain: { trial: 'throughput', shape, contestant: 'plain' },
  })
  const [snowfeed, loop, plain] = Object.values(figures).map(({ rowsPerSecond }) => rowsPerSecond)
  const [overLoop, overPlain] = [snowfeed / loop, snowfeed / plain]
  const result = {
    value: `${rate(snowfeed)}; ${times(overLoop)} the loop, ${times(overPlain)} plain Node`,
    bars: { title: SHAPES[shape].title, snowfeed, loop, plain },
  }
  if (shape !== 'sensor') {
    const label = `Rows a second, 16 MB outstanding: ${SHAPES[shape].title}`
    return { ...result, label, target: '≥ 1.2× plain Node', met: overPlain >= 1.2 }
  }
  return {
    ...result,
    label: 'Sensor rows a second, 50,000 outstanding',
    target: '≥ 1.0× the JSON.stringify loop, ≥ 2.5× plain Node',
    met: overLoop >= 1 && overPlain >= 2.5,
  }
}

export const throughputMeasures = Object.fromEntries(
  Object.keys(SHAPES).map((shape) => [shape, (runner) => [race(runner, shape)]]),
)
