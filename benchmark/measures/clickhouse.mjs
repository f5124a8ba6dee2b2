import { clickHouseObstacle } from '../../__test__/peers/clickhouse-server.mjs'
import { count, times, us } from '../report/format.mjs'

const BATCH_ROWS = 10_000

export function clickhouse({ compare, quick }) {
  const measure = {
    label: `Producer CPU per sensor row into ClickHouse, ${count(BATCH_ROWS)} to an insert`,
    target: '≤ 0.5× @clickhouse/client',
  }
  const obstacle = clickHouseObstacle()
  if (obstacle) return [{ ...measure, value: `skipped (${obstacle.reason})` }]

  const trial = { trial: 'clickhouse', batchRows: BATCH_ROWS, batches: quick ? 2 : 30 }
  const { snowfeed, official, tuned } = compare({
    snowfeed: { ...trial, contestant: 'snowfeed' },
    official: { ...trial, contestant: 'official' },
    tuned: { ...trial, contestant: 'official', isTuned: true },
  })
  const ratioTo = (rival) => snowfeed.cpuUsPerRow / rival.cpuUsPerRow
  const beside = (rival) => `${times(ratioTo(rival))} of ${us(rival.cpuUsPerRow)}`
  const value = `${us(snowfeed.cpuUsPerRow)}: ${beside(official)} with its default gzip, ${beside(tuned)} at its fastest level`
  return [{ ...measure, value, met: ratioTo(official) <= 0.5 && ratioTo(tuned) <= 0.5 }]
}
