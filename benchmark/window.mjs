/**
 * Keeps `outstanding` rows unacknowledged, a promise for each, until `seconds` have passed or `rows` were sent.
 * The figures include filling the window and draining it.
 */
export async function keepWindowFull({ append }, { next }, { outstanding, seconds, rows = Infinity }) {
  let limit = rows
  let sent = 0
  let acknowledged = 0
  const stopSending = () => {
    limit = sent
  }
  const timer = seconds && setTimeout(stopSending, seconds * 1000)
  const [startMs, startCpu, startLoop] = [performance.now(), process.cpuUsage(), performance.eventLoopUtilization()]

  await new Promise((resolve, reject) => {
    const send = () => {
      sent++
      append(next()).then(onAcknowledged, reject)
    }
    const onAcknowledged = () => {
      acknowledged++
      if (sent < limit) send()
      else if (acknowledged === sent) resolve()
    }
    while (sent < Math.min(outstanding, limit)) send()
  })

  clearTimeout(timer)
  const { user, system } = process.cpuUsage(startCpu)
  return {
    rows: sent,
    rowsPerSecond: (sent * 1000) / (performance.now() - startMs),
    cpuUsPerRow: (user + system) / sent,
    busyUsPerRow: (performance.eventLoopUtilization(startLoop).active * 1000) / sent,
  }
}
