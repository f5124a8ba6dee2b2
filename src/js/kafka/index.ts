import { readOptions } from './options'
import { Sink } from './sink'
import type { KafkaSink, KafkaSinkOptions } from './types'

export type { KafkaMessage, KafkaSink, KafkaSinkOptions } from './types'

/**
 * Reads Kafka topics into Snowflake tables exactly once, or into other channels at least once. It resolves once the
 * consumer has started. To share the partitions among more processes, start the same sink in each.
 */
export async function startKafkaSink(options: KafkaSinkOptions): Promise<KafkaSink> {
  const { name, source, topics, handlers, closeTimeoutMs } = readOptions(options)
  const sink = new Sink(name, source, topics, handlers, closeTimeoutMs)
  await sink.start()
  return { done: sink.done, close: (how) => sink.close(how), [Symbol.asyncDispose]: () => sink.close() }
}
