const ROWS_PER_CLOCK_READING = 100

/**
 * Keeps `outstanding` rows unacknowledged, a promise for each, until `seconds` have passed or `rows` were sent.
 * The figures include filling the window and draining it.
 */
export async function keepWindowFull({ append }, { next }, { outstanding, seconds = Infinity, rows = Infinity }) {
  let limit = rows
  let sent = 0
  let acknowledged = 0
  const [startMs, startCpu, startLoop] = [performance.now(), process.cpuUsage(), performance.eventLoopUtilization()]

  await new Promise((resolve, reject) => {
    const send = () => {
      // Not a timer, which a saturated event loop may run late.
      if (++sent % ROWS_PER_CLOCK_READING === 0 && performance.now() - startMs >= seconds * 1000) limit = sent
      append(next()).then(onAcknowledged, reject)
    }
    const onAcknowledged = () => {
      acknowledged++
      if (sent < limit) send()
      else if (acknowledged === sent) resolve()
    }
    while (sent < Math.min(outstanding, limit)) send()
  })

  const { user, system } = process.cpuUsage(startCpu)
  return {
    rows: sent,
    rowsPerSecond: (sent * 1000) / (performance.now() - startMs),
    cpuUsPerRow: (user + system) / sent,
    busyUsPerRow: (performance.eventLoopUtilization(startLoop).active * 1000) / sent,
  }
}
