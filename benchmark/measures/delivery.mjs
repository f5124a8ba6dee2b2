import { count } from '../report/format.mjs'

export function delivery({ compare }) {
  const figures = compare({ snowfeed: { trial: 'delivery' }, plain: { trial: 'delivery', contestant: 'plain' } }, 1)
  const describe = ({ identical, sent }) => `${count(identical)} of ${count(sent)}`
  const met = Object.values(figures).every(({ sent, arrived, identical }) => arrived === sent && identical === sent)
  // A missed speed target is a result. A lost row is a failure.
  if (!met) process.exitCode = 1
  return [
    {
      label: 'Rows of every shape that reach the emulator',
      target: 'all, unchanged, once',
      value: `${describe(figures.snowfeed)}; plain Node ${describe(figures.plain)}`,
      met,
    },
  ]
}
