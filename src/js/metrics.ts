import { detached } from './context'
import { log } from './log'
import { addon } from './native/addon'
import { setTimeout } from './timers'

/** One client's metrics since it was created. Bytes are uncompressed, except in the spool. */
export interface Stats {
  /** Rows that appends took. */
  rowsAppended: number
  /** Their size. It trails `rowsAppended` by a moment. */
  bytesAppended: number
  /** Rows that are durable at the destination, including those replayed from a spool. */
  rowsAcknowledged: number
  /** Their size. */
  bytesAcknowledged: number
  /** Rows given up on. */
  rowsFailed: number
  /** Their size. */
  bytesFailed: number
  /** Rows that Snowflake acknowledged and then rejected. It counts every producer of the table, and trails by seconds. */
  rowsRejected: number
  /** Requests tried again, for any cause. */
  retries: number
  /** Acknowledged rows that an earlier attempt may have stored too. */
  rowsPossiblyDuplicated: number
  /** Appends that threw: bad rows and a full buffer. */
  refusals: number
  /** Rows in memory, as charged against `maxBufferedBytes`. */
  bufferedBytes: number
  /** What pending rows take in the spool. */
  spooledBytes: number
  /** Zero if no row is pending. */
  oldestPendingRowAgeSeconds: number
  /** Over all acknowledged requests, the time from the append of the oldest row. Divide it by the count. */
  ackLatencySecondsSum: number
  /** The number of those requests. */
  ackLatencySecondsCount: number
}

export const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8'

const addedMetrics = new Set<() => string>()

/** For an entry point that counts things of its own. */
export function addMetrics(text: () => string): void {
  addedMetrics.add(text)
}

export const labelValue = (text: string): string => `"${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`

/** One metric's lines. As in Prometheus's convention, a name that ends in `_total` is a counter's. */
export function metricFamily(name: string, help: string, series: [labels: string, value: number][]): string {
  const samples = series.map(([labels, value]) => `${name}{${labels}} ${value}\n`)
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${samples.join('')}`
}

/** The metrics of every open client in the process, and of this thread's collectors and Kafka sinks, in Prometheus's text format. */
export function metricsText(): string {
  return addon().metricsText() + Array.from(addedMetrics, (text) => text()).join('')
}

const LISTEN_RETRY_MS = 1000

let isServing = false

/** Serves `/metrics` if `SS_ENABLE_METRICS` asks for it. Nothing that goes wrong here may stop a producer. */
export async function serveMetricsIfEnabled(): Promise<void> {
  const { SS_ENABLE_METRICS, SS_METRICS_PORT, SS_METRICS_IP } = process.env
  if (isServing || SS_ENABLE_METRICS?.trim().toLowerCase() !== 'true') return
  isServing = true
  const address = { host: SS_METRICS_IP || '127.0.0.1', port: Number(SS_METRICS_PORT || 50000) }

  // Loaded here, because most processes never need it and it adds to their cold start.
  const { createServer } = require('node:http') as typeof import('node:http')
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end()
    response.writeHead(200, { 'Content-Type': METRICS_TYPE }).end(metricsText())
  })
  server.unref().on('connection', (socket) => socket.unref())
  const listen = () => server.listen({ ...address, exclusive: true })
  // The endpoint must outlive the thread that serves it. Another program's port is left alone, even while that restarts.
  server.on('listening', addon().noteServingMetrics).on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EADDRINUSE') setTimeout(() => addon().hasServedMetrics() && listen(), LISTEN_RETRY_MS).unref()
  })
  await new Promise<void>((resolve, reject) => {
    server.once('listening', resolve).once('error', reject)
    detached(listen)
  }).catch((error: Error) =>
    log('warn', `Not serving /metrics: ${error.message}. Check SS_METRICS_IP and SS_METRICS_PORT.`),
  )
}
