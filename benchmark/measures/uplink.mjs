import { count, percent } from '../report/format.mjs'

/** The slower link runs for longer than `requestTimeoutMs`, which is where a stall would begin. */
const LINKS = [
  { name: '100 kB/s', bytesPerSecond: 100_000, seconds: 75 },
  { name: '1 MB/s', bytesPerSecond: 1_000_000, seconds: 20 },
  { name: '100 kB/s', bytesPerSecond: 100_000, seconds: 75, tableCount: 10 },
]
const QUICK_LINK = { bytesPerSecond: 20_000_000, seconds: 0.2 }

export function uplink({ compare, quick }) {
  return LINKS.map(({ name, ...link }) => {
    const { share, retries } = compare({ snowfeed: { trial: 'uplink', ...link, ...(quick && QUICK_LINK) } }, 1).snowfeed
    return {
      label: `Share of a ${name} uplink that carries acknowledged rows, from a full buffer${link.tableCount ? ` of ${link.tableCount} tables` : ''}`,
      target: '≥ 80%',
      value: `${percent(share)}, ${count(retries)} retries`,
      met: share >= 0.8,
    }
  })
}
