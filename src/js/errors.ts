/** What went wrong. The names are those of Snowflake's own SDK, plus a few of ours. Later releases may add more. */
export type ErrorCode =
  | 'ConfigError'
  | 'InvalidArgument'
  | 'InvalidRequest'
  | 'SfApiUserError'
  | 'ChannelAlreadyExists'
  | 'ElasticChannelReservedName'
  | 'CannotDropElasticChannel'
  | 'AuthTokenError'
  | 'SfApiAuthError'
  | 'ChannelNotFound'
  | 'SfApiNotFoundError'
  | 'ChannelWaitForFlushTimeout'
  | 'ClientWaitForFlushTimeout'
  | 'ChannelWaitForCommitTimeout'
  | 'ClosedChannelError'
  | 'ClosedElasticChannelError'
  | 'ClosedClientError'
  | 'InvalidChannelError'
  | 'ReceiverSaturated'
  | 'HttpRetriesExhaustedError'
  | 'SfApiUnexpectedBehaviorError'
  | 'Fatal'
  | 'SpoolError'
  | 'ClickHouseError'
  | 'FileLoadError'
  | 'FanOutError'
  | 'KafkaError'
  | SdkOnlyCode

/** Only Snowflake's SDK raises these. They are here so that a program that tests for them still compiles. */
type SdkOnlyCode =
  | 'InvalidClientError'
  | 'NotImplemented'
  | 'HttpClientNonRetryableError'
  | 'HttpRetryableClientError'
  | 'SfApiPipeFailedOverError'
  | 'SfApiInternalServerError'
  | 'ChannelClosedByUser'
  | 'InputChannelClosed'
  | 'OutputChannelClosed'
  | 'MemoryThresholdExceeded'
  | 'MemoryThresholdExceededInContainer'
  | 'NonFatal'
  | 'MutexLockFailed'
  | 'FileUploadError'
  | 'CloseAllChannelsFailedError'

/**
 * Where the rows of a failed append are.
 * - `'not-stored'`: the destination does not have them. Sending them again is safe.
 * - `'unknown'`: it may have some or all of them. Sending them again may duplicate them.
 * - `'spooled'`: they are on local disk and will be sent later.
 */
export type AppendOutcome = 'not-stored' | 'unknown' | 'spooled'

const STATUS_OF: Partial<Record<ErrorCode, number>> = {
  ConfigError: 400,
  InvalidArgument: 400,
  InvalidRequest: 400,
  SfApiUserError: 400,
  ChannelAlreadyExists: 400,
  ElasticChannelReservedName: 400,
  CannotDropElasticChannel: 400,
  AuthTokenError: 401,
  SfApiAuthError: 401,
  ChannelNotFound: 404,
  SfApiNotFoundError: 404,
  ChannelWaitForFlushTimeout: 408,
  ClientWaitForFlushTimeout: 408,
  ChannelWaitForCommitTimeout: 408,
  ClosedChannelError: 409,
  ClosedElasticChannelError: 409,
  ClosedClientError: 409,
  InvalidChannelError: 409,
  ReceiverSaturated: 429,
  HttpRetriesExhaustedError: 500,
  SfApiUnexpectedBehaviorError: 500,
  Fatal: 500,
  SpoolError: 500,
  ClickHouseError: 500,
  FileLoadError: 500,
  FanOutError: 500,
  KafkaError: 500,
} satisfies Record<Exclude<ErrorCode, SdkOnlyCode>, number>

const STATUS_NAMES: Record<number, string> = {
  400: 'Bad Request',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'Not Found',
  408: 'Request Timeout',
  409: 'Conflict',
  429: 'Too Many Requests',
  500: 'Internal Server Error',
}

const RETRYABLE: readonly string[] = [
  'ReceiverSaturated',
  'HttpRetriesExhaustedError',
  'ChannelWaitForFlushTimeout',
  'ClientWaitForFlushTimeout',
  'ChannelWaitForCommitTimeout',
] satisfies ErrorCode[]

/** Every error that snowfeed throws or rejects with. Its message never holds a key, a token or a row's values. */
export class StreamingIngestError extends Error {
  /** Branch on this rather than on the message. */
  readonly errorCode: ErrorCode | (string & {})
  /** The HTTP status that stands for `errorCode`, such as 429. The message names the one that a server sent. */
  readonly httpStatusCode: number
  /** The name of that status, such as `Too Many Requests`. */
  readonly httpStatusName: string
  /** Whether the same call may succeed later with nothing changed. For an append, see `outcome` first. */
  readonly retryable: boolean
  /** The service's own code, such as `ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED`. */
  declare readonly serverCode?: string
  /** The service's own text. It may quote a row, so it is not enumerable and stays out of logs. */
  declare readonly serverMessage?: string
  /** The id of the request that failed. Snowflake's support can look it up. */
  declare readonly requestId?: string
  /** For a failed append: where its rows are. */
  declare readonly outcome?: AppendOutcome
  /** For a row that does not fit its declared table: the column at fault, or the key that has no column. */
  declare readonly column?: string
  /** For a `FanOutError`: each leg's error, or `null` if it acknowledged. */
  declare readonly legs?: Record<string, StreamingIngestError | null>

  /** It takes the same arguments as that of Snowflake's SDK. */
  constructor(errorCode: ErrorCode | (string & {}), message: string, httpStatusCode: number, httpStatusName: string) {
    super(message)
    this.errorCode = errorCode
    this.httpStatusCode = httpStatusCode
    this.httpStatusName = httpStatusName
    this.retryable = RETRYABLE.includes(errorCode)
  }
}
StreamingIngestError.prototype.name = 'StreamingIngestError'

/** By a fan-out's leg name: its error, or `null` if it succeeded. */
export type Outcomes = Record<string, StreamingIngestError | null>

interface Details {
  serverCode?: string | null
  serverMessage?: string | null
  requestId?: string | null
  outcome?: AppendOutcome | null
  cause?: unknown
  column?: string
  /** For the codes that take the destination's status. */
  httpStatus?: number | null
}

/** A failure as data, which is how Rust passes one. */
export interface ErrorData extends Details {
  code: ErrorCode
  message: string
  isRowAtFault?: boolean
}

export function failure(
  code: ErrorCode,
  message: string,
  { httpStatus, ...details }: Details = {},
): StreamingIngestError {
  const status =
    (code === 'ClickHouseError' || code === 'FanOutError') && httpStatus && httpStatus >= 400
      ? httpStatus
      : (STATUS_OF[code] ?? 500)
  const error = new StreamingIngestError(code, message, status, STATUS_NAMES[status] ?? `HTTP ${status}`)
  for (const [name, value] of Object.entries(details)) {
    const enumerable = name !== 'serverMessage' && name !== 'cause'
    if (value != null) Object.defineProperty(error, name, { value, enumerable, writable: true, configurable: true })
  }
  return error
}

const rowFaults = new WeakSet<StreamingIngestError>()

export function failureFrom({ code, message, isRowAtFault, ...details }: ErrorData): StreamingIngestError {
  const error = failure(code, message, details)
  if (isRowAtFault) rowFaults.add(error)
  return error
}

/** Whether a row was taken and then failed alone, for its own content or size. */
export function isRowFault(error: StreamingIngestError): boolean {
  return rowFaults.has(error)
}

/** An append that was turned away during the call. */
export function refusal(code: ErrorCode, message: string, cause?: unknown): StreamingIngestError {
  return failure(code, message, { outcome: 'not-stored', cause })
}

export function withOutcome(error: StreamingIngestError, outcome: AppendOutcome): StreamingIngestError {
  const { serverCode, serverMessage, requestId, cause, column, httpStatusCode: httpStatus } = error
  const details = { serverCode, serverMessage, requestId, cause, column, outcome, httpStatus }
  return failure(error.errorCode as ErrorCode, error.message, details)
}

export function isBadRow(error: unknown): error is StreamingIngestError {
  return error instanceof StreamingIngestError && error.errorCode === 'InvalidArgument'
}

/** A stack has ten frames by default. Without those from `callee` down, the code that made the row is among them. */
export function thrownFrom(callee: (...args: never[]) => unknown, error: unknown): unknown {
  if (error instanceof StreamingIngestError) Error.captureStackTrace(error, callee)
  return error
}

export function isSaturated(error: unknown): boolean {
  return error instanceof StreamingIngestError && error.errorCode === 'ReceiverSaturated'
}

/** For messages about a wrong argument, which must not show the argument itself. */
export function kindOf(value: unknown): string {
  if (value == null) return String(value)
  if (Array.isArray(value)) return 'an array'
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`
}
