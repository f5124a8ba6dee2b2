// What the sink says when Kafka and the destination disagree about a partition.
import { failure, type StreamingIngestError } from '../core'
import type { UserCall } from './loader'
import { describe, type TopicPartition } from './source'

const KEEP_LONGER = 'Keep messages for longer than the sink can be down or behind.'

export const deleted = (of: TopicPartition, from: number, to: number): string =>
  `Kafka deleted offsets ${from} to ${to - 1} of ${describe(of)} before they were known to be stored. Any rows in ` +
  `them are lost. The sink goes on from offset ${to}, the oldest that is left. ${KEEP_LONGER}`

export const deletedBehindGroup = (of: TopicPartition, from: number, to: number): string =>
  `Kafka deleted offsets ${from} to ${to - 1} of ${describe(of)}, and Snowflake has no row from them. The group's ` +
  'offset had passed them, so they held only skipped messages, unless something else moved it.'

export const reset = (topics: string[], isCertain: boolean): string =>
  `The group's offset in a partition of ${topics.join(' or ')} ${isCertain ? 'was' : 'may have been'} out of range, ` +
  "and KafkaJS's own log names the partition. Either Kafka deleted messages before they were stored, and their rows " +
  `are lost, or the topic was made anew. The sink goes on from the oldest message. ${KEEP_LONGER}`

export const channelHasNoOffset = (of: TopicPartition, channel: string, start: number, isKnown: boolean): string =>
  `The channel ${channel} has no offset, so ${describe(of)} starts at offset ${start}, where the group stands` +
  `${isKnown ? '' : ' or else at its oldest message'}. That is expected of a new sink. Otherwise the channel has ` +
  'expired after 30 idle days, or it or its table was dropped: check that the table has the earlier rows.'

export const readingAgain = (of: TopicPartition): string =>
  `The messages of ${describe(of)} are not those that were read before, so the topic was made anew or cut short. ` +
  'The sink reads the partition again from its oldest message.'

export const notTheSameTopic = (of: TopicPartition, channel: string, next: number): StreamingIngestError =>
  failure(
    'KafkaError',
    `The channel ${channel} has got to offset ${next - 1} of ${describe(of)}, and Kafka has no such message, or ` +
      'another one there. The topic was made anew or cut short, so going on could skip rows or copy them. To load ' +
      'the whole topic from its oldest message, give the sink a new name. If only this partition was cut short, set ' +
      "its channel's offset by hand.",
  )

export const keepsFailing = (of: TopicPartition, channel: string, cause: StreamingIngestError): StreamingIngestError =>
  failure(
    'InvalidChannelError',
    `The channel ${channel} of ${describe(of)} keeps failing. Check that no other group has a sink of this name. ` +
      `The last failure: ${cause.message}`,
    { cause, serverCode: cause.serverCode, serverMessage: cause.serverMessage },
  )

export const replacedTooSoon = (of: TopicPartition, from: number): string =>
  `The earlier messages of ${describe(of)} are gone, and not all from offset ${from} on were stored. Their rows are lost.`

export const stuck = (of: TopicPartition, { name, offset }: UserCall): string =>
  `${name} has not answered for over 10 s, for the message at ${describe(of)}, offset ${offset}. The topic waits for it.`
