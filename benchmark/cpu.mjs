/** The CPU time of every thread of this process while `work` runs, for each of the rows that it says it has sent. */
export async function cpuPerRow(work) {
  const [startMs, startCpu] = [performance.now(), process.cpuUsage()]
  const rows = await work()
  const { user, system } = process.cpuUsage(startCpu)
  return { cpuUsPerRow: (user + system) / rows, rowsPerSecond: (rows * 1000) / (performance.now() - startMs) }
}
