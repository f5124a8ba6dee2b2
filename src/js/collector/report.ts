// The counts and the log of all the collectors of a thread. Nothing that an event holds may reach either.
import { addMetrics, labelValue, metricFamily, SparseLog } from '../core'

const OUTCOMES = ['accepted', 'rejected', 'dropped', 'retry'] as const
export type EventCounts = Record<(typeof OUTCOMES)[number], number>

const eventsBySource = new Map<string, EventCounts>()
const requestsByStatus = new Map<number, number>()

/** Anyone on the internet can cause most of these records. */
export const sparseLog = new SparseLog()

/** Its series exist from the first call on, so that an alert sees their first rise. */
export function eventCountsOf(source: string): EventCounts {
  let counts = eventsBySource.get(source)
  if (counts === undefined) {
    counts = { accepted: 0, rejected: 0, dropped: 0, retry: 0 }
    eventsBySource.set(source, counts)
    addMetrics(metricsText)
  }
  return counts
}

export function countRequest(status: number): void {
  requestsByStatus.set(status, (requestsByStatus.get(status) ?? 0) + 1)
}

function metricsText(): string {
  const events = [...eventsBySource].flatMap(([source, counts]) =>
    OUTCOMES.map((outcome): [string, number] => [`source=${labelValue(source)},outcome="${outcome}"`, counts[outcome]]),
  )
  const requests = Array.from(requestsByStatus, ([status, count]): [string, number] => [`status="${status}"`, count])
  return (
    metricFamily('snowfeed_collector_events_total', 'Events that came with a known write key.', events) +
    metricFamily('snowfeed_collector_requests_total', 'Requests that a collector answered.', requests)
  )
}
