import { spawnSync } from 'node:child_process'
import { existsSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { PEERS } from '../../__test__/peers/installed.mjs'
import { directoryOnDisk } from '../disk.mjs'
import { mib, rate, times } from '../report/format.mjs'

const LEAST_ROWS_A_SECOND = 140_000
const TITLES = { ndjson: 'NDJSON', csv: 'CSV', parquet: 'Parquet' }

function obstacleTo(format) {
  if (format === 'ndjson' && spawnSync('zstd', ['--version']).status !== 0) return 'zstd is not on the PATH'
  if (format === 'parquet' && !existsSync(join(PEERS, 'duckdb/installed'))) return 'run scripts/peers.sh for DuckDB'
}

function measure(format, { compare, quick }) {
  const directory = directoryOnDisk()
  const [small, large] = (quick ? [1e5, 1e6] : [1e8, 1e9]).map((bytes) => {
    const path = join(directory, `${bytes}.${format}`)
    return { trial: 'send', path, rows: compare({ file: { trial: 'send-files', path, format, bytes } }, 1).file.rows }
  })
  const results = compare({ small, large, ...(format === 'ndjson' && { zstd: { ...large, contestant: 'zstd' } }) })
  const megabytes = statSync(large.path).size / 1e6
  rmSync(directory, { recursive: true })
  return { ...results, megabytes, rows: large.rows }
}

function rowsFor(format, runner) {
  const title = `\`snowfeed send\`, ${TITLES[format]}`
  const speed = {
    label: `${title}: a file of 1 GB`,
    target: format === 'ndjson' ? '≥ 0.5× `zstd -1`, toward 0.8×' : `≥ ${rate(LEAST_ROWS_A_SECOND)} rows a second`,
  }
  const obstacle = obstacleTo(format)
  if (obstacle) return [{ ...speed, value: `skipped (${obstacle})` }]

  const { small, large, zstd, megabytes, rows } = measure(format, runner)
  const figures = `${rate(rows / large.seconds)} rows and ${rate(megabytes / large.seconds)} MB a second`
  const ratio = zstd && zstd.seconds / large.seconds
  return [
    {
      ...speed,
      value: zstd ? `${figures}, ${times(ratio)} of ${rate(megabytes / zstd.seconds)}` : figures,
      met: zstd ? ratio >= 0.5 : rows / large.seconds >= LEAST_ROWS_A_SECOND,
    },
    {
      label: `${title}: peak RSS at 100 MB and at 1 GB`,
      target: 'the same, within 15%',
      value: `${mib(small.peakBytes)} and ${mib(large.peakBytes)}`,
      met: large.peakBytes <= 1.15 * small.peakBytes,
    },
  ]
}

export const sendMeasures = Object.fromEntries(
  Object.keys(TITLES).map((format) => [`send-${format}`, (runner) => rowsFor(format, runner)]),
)
