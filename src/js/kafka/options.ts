import type { Delivery } from '../channel/delivery'
import { Connection, failure, fanOut, kindOf, readName, UnorderedChannel, warnOfUnknownOptions } from '../core'
import type { Schema } from '../encode/row-check'
import type { Leg } from '../fan-out/legs'
import type { TableDefinition } from '../tables/definition'
import { type KafkaJsConsumer, KafkaJsSource } from './kafkajs'
import type { Handlers } from './loader'
import { metricsOf } from './metrics'
import { NamedWriter } from './named-writer'
import { channelNameOf } from './offset-token'
import { type PlatformaticConsumer, PlatformaticSource } from './platformatic'
import { METADATA_COLUMN } from './rows'
import type { Source } from './source'
import { type NewWriter, Topic } from './topic'
import type { KafkaSinkOptions } from './types'
import { UnorderedWriter } from './unordered-writer'

const OPTIONS = ['consumer', 'name', 'topics', 'connection', 'toRow', 'metadata', 'onBadMessage']
const TOPIC_NAME = /^[\w.-]{1,249}$/

const wrong = (message: string) => failure('ConfigError', message)

export interface Settings {
  name: string
  source: Source
  topics: Map<string, Topic>
  handlers: Handlers
  /** That of the slowest channel, if it is longer than usual. */
  closeTimeoutMs: number | undefined
}

export function readOptions(options: KafkaSinkOptions): Settings {
  if (kindOf(options) !== 'an object') throw wrong('Pass an object with consumer, name and topics.')
  warnOfUnknownOptions(options, OPTIONS)
  const [name, source, metadata] = [
    readName('name', options.name),
    sourceOf(options.consumer),
    options.metadata ?? false,
  ]
  if (typeof metadata !== 'boolean') throw wrong('metadata must be true or false.')
  for (const option of ['toRow', 'onBadMessage'] as const) {
    if (options[option] != null && typeof options[option] !== 'function') throw wrong(`${option} must be a function.`)
  }
  const entries = kindOf(options.topics) === 'an object' ? Object.entries(options.topics) : []
  if (entries.length === 0) throw wrong("topics must be an object, such as { orders: 'SHOP.PUBLIC.ORDERS' }.")
  const writers = entries.map(([topic, target]) => [topic, readTarget(topic, target, options)] as const)
  const topics = new Map(writers.map(([topic, newWriter]) => [topic, new Topic(newWriter, metricsOf(name, topic))]))
  const handlers = { toRow: options.toRow, metadata, onBadMessage: options.onBadMessage }
  const timeouts = entries.map(([, target]) => UnorderedChannel.deliveryOf(Object(target))?.closeTimeoutMs ?? 0)
  return { name, source, topics, handlers, closeTimeoutMs: Math.max(...timeouts) || undefined }
}

function sourceOf(consumer: unknown): Source {
  const has = (...methods: string[]) =>
    methods.every((method) => typeof (consumer as Record<string, unknown> | undefined)?.[method] === 'function')
  // Confluent's client imitates KafkaJS, but lacks the events that the sink needs.
  if (has('subscribe', 'run', 'on', 'describeGroup') && !has('assignment')) {
    return new KafkaJsSource(consumer as KafkaJsConsumer)
  }
  if (has('consume', 'fetch', 'listCommittedOffsets')) return new PlatformaticSource(consumer as PlatformaticConsumer)
  throw wrong('consumer must be what kafka.consumer() gives in KafkaJS, or a Consumer of @platformatic/kafka.')
}

function readTarget(topic: string, target: unknown, options: KafkaSinkOptions): NewWriter {
  const where = `topics[${JSON.stringify(readName('A topic', topic))}]`
  if (!TOPIC_NAME.test(topic))
    throw wrong(`${where} is not a topic's name, which has only letters, digits, ".", "_" and "-".`)
  const isObject = kindOf(target) === 'an object'
  if (typeof target === 'string' || (isObject && 'columns' in (target as object))) {
    return readTable(topic, target as string | TableDefinition, where, options)
  }
  if (!isObject || typeof (target as Leg).appendRowsWithWait !== 'function') {
    throw wrong(`${where} must be a table's name, what defineTable gives, or an unordered channel. Did you await it?`)
  }
  // A fan-out gives the user's own channel what the built-in ones have.
  const channel = UnorderedChannel.deliveryOf(target as Leg) ? (target as Leg) : fanOut({ [topic]: target as Leg })
  const delivery = UnorderedChannel.deliveryOf(channel) as Delivery
  delivery.checkOpen()
  checkMetadataFits(delivery.schema, where, options)
  return (_, listener) => new UnorderedWriter(delivery, listener)
}

function readTable(
  topic: string,
  table: string | TableDefinition,
  where: string,
  options: KafkaSinkOptions,
): NewWriter {
  const { connection, name } = options
  if (!(connection instanceof Connection))
    throw wrong(`${where} is a table, so connection must be what connect() gives.`)
  // This checks the name, and finds a definition that the connection was given earlier.
  checkMetadataFits(UnorderedChannel.deliveryOf(connection.table(table))?.schema, where, options)
  return (partition, listener) =>
    new NamedWriter(connection, table, channelNameOf(name, { topic, partition }), listener)
}

/** Otherwise every message would be bad. */
function checkMetadataFits(schema: Schema | undefined, where: string, { metadata }: KafkaSinkOptions): void {
  if (!metadata || !schema || schema.keepsUnknownKeys || schema.find(METADATA_COLUMN)) return
  throw wrong(`With metadata: true, the definition of ${where} needs the column ${METADATA_COLUMN}: 'VARIANT'.`)
}
