// The metrics of all the sinks of a thread, by sink and topic.
import { addMetrics, labelValue, metricFamily } from '../core'

const COUNTERS = {
  messages: ['messages', 'Messages that were read, whatever became of them.'],
  bad: ['bad_messages', 'Messages that could not be made into a row, or whose row the destination refused.'],
  tombstones: ['tombstones', 'Messages that were skipped because they have no value.'],
  skipped: ['skipped_messages', 'Messages for which toRow gave null.'],
  losses: ['losses', 'Times that messages were deleted from Kafka before they were stored.'],
} as const

export interface TopicMetrics extends Record<keyof typeof COUNTERS, number> {
  /** The partitions that this thread has now. */
  readonly partitions: Set<{ readonly lag: number }>
}

const byLabels = new Map<string, TopicMetrics>()

/** Its series exist from the first call on, so that an alert sees their first rise. */
export function metricsOf(sink: string, topic: string): TopicMetrics {
  const labels = `sink=${labelValue(sink)},topic=${labelValue(topic)}`
  const metrics = byLabels.get(labels) ?? {
    messages: 0,
    bad: 0,
    tombstones: 0,
    skipped: 0,
    losses: 0,
    partitions: new Set(),
  }
  byLabels.set(labels, metrics)
  addMetrics(metricsText)
  return metrics
}

function metricsText(): string {
  const family = (name: string, help: string, read: (metrics: TopicMetrics) => number) =>
    metricFamily(
      `snowfeed_kafka_${name}`,
      help,
      Array.from(byLabels, ([labels, metrics]) => [labels, read(metrics)]),
    )
  const counters = Object.entries(COUNTERS).map(([field, [name, help]]) =>
    family(`${name}_total`, help, (metrics) => metrics[field as keyof typeof COUNTERS]),
  )
  const lagOf = ({ partitions }: TopicMetrics) => [...partitions].reduce((sum, { lag }) => sum + lag, 0)
  return counters.join('') + family('lag', "Offsets that are not yet stored, in this member's partitions.", lagOf)
}
