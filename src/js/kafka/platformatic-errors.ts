// What the errors of `@platformatic/kafka` mean. One error holds others: those of each retry, and of each partition.
import type { FetchResponse } from './platformatic-records'

interface ClientError {
  code?: string
  apiId?: string
  errors?: ClientError[]
  response?: Partial<FetchResponse>
}

export const OFFSET_OUT_OF_RANGE = 1

const allOf = (error: unknown): ClientError[] =>
  error ? [error as ClientError, ...((error as ClientError).errors ?? []).flatMap(allOf)] : []

/** Whether a broker answered with an error whose name matches. */
export const hasAnswer = (error: unknown, name: RegExp): boolean =>
  allOf(error).some(({ apiId }) => name.test(apiId ?? ''))

export const isPermanent = (error: unknown): boolean =>
  hasAnswer(error, /AUTHORIZATION_FAILED|FENCED_INSTANCE/) ||
  allOf(error).some(({ code }) => /^PLT_KFK_(AUTHENTICATION|UNSUPPORTED)/.test(code ?? ''))

/** One partition's error fails the whole fetch. This gives the answers that said that the offset is out of range. */
export function onlyOutOfRange(error: unknown): FetchResponse {
  const responses = (allOf(error).findLast(({ response }) => response)?.response?.responses ?? []).map((topic) => ({
    ...topic,
    partitions: topic.partitions.filter(({ errorCode }) => errorCode === OFFSET_OUT_OF_RANGE),
  }))
  if (responses.some(({ partitions }) => partitions.length > 0)) return { responses }
  throw error
}
