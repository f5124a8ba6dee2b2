import { mib, ms, rate, times } from '../report/format.mjs'

const MIB = 2 ** 20

export function spool({ compare, quick }) {
  const window = { outstanding: 10_000, ...(!quick && { seconds: 3 }) }
  const { disk, memory } = compare({ disk: { trial: 'spool', ...window }, memory: { trial: 'throughput', ...window } })
  const ratio = disk.rowsPerSecond / memory.rowsPerSecond
  // A spool that only piles rows up would look fast, until it was full.
  const sending = disk.sentRowsPerSecond >= 0.95 * disk.rowsPerSecond ? 'kept up' : 'fell behind'
  return [
    {
      label: 'Sensor rows synced to the spool a second, 10,000 outstanding',
      target: '≥ 0.5× appendRowWithWait without a spool',
      value:
        `${rate(disk.rowsPerSecond)}, ${times(ratio)} of ${rate(memory.rowsPerSecond)}; ` +
        `sending ${sending}, and ended ${ms(disk.lagMs)} after the last sync`,
      met: ratio >= 0.5,
    },
  ]
}

export function drain({ compare, quick }) {
  const [backlogBytes, maxBufferedBytes] = [(quick ? 16 : 1024) * MIB, 64 * MIB]
  const { snowfeed } = compare({ snowfeed: { trial: 'drain', backlogBytes, maxBufferedBytes } }, 1)
  const { diskBytes, seconds, peakBufferedBytes, rssGrowthBytes } = snowfeed
  return [
    {
      label: `Draining a backlog of ${mib(backlogBytes)} from the spool`,
      target: `buffered bytes within maxBufferedBytes (${mib(maxBufferedBytes)})`,
      value:
        `at most ${mib(peakBufferedBytes)} buffered; peak RSS grew by ${mib(rssGrowthBytes)}, ` +
        `${times(rssGrowthBytes / maxBufferedBytes)} the budget; ${mib(diskBytes)} in ${seconds.toFixed(1)} s`,
      met: peakBufferedBytes <= maxBufferedBytes,
    },
  ]
}
