export type { CloseOptions } from './channel/close'
export type { ErrorDetail, SuccessDetail } from './channel/tracker'
export type { UnorderedChannel } from './channel/unordered-channel'
export {
  ChannelStatus,
  Connection,
  connect,
  createClient,
  createTableClient,
  defineTable,
  fanOut,
  metricsText,
  StreamingIngestChannel,
  StreamingIngestClient,
  StreamingIngestElasticChannel,
  StreamingIngestError,
  setLogger,
} from './core'
export type { BinaryInputFormat } from './encode/special'
export type { AppendOutcome, ErrorCode } from './errors'
export type { FanOutChannel, FanOutOptions } from './fan-out/fan-out'
export type { Leg } from './fan-out/legs'
export type { Health, HealthProblem } from './health'
export type { LogRecord } from './log'
export type { Stats } from './metrics'
export type { RequestEvent } from './native/diagnostics'
export type { ConnectOptions } from './snowflake/connection'
export type { ChannelCloseOptions } from './snowflake/named-channel'
export type { OpenChannelOptions, OpenChannelResult } from './snowflake/named-channels'
export type { ChannelErrorDetail, CommitDetail } from './snowflake/named-delivery'
export type { ClientOptions, ConnectionProperties, TableClientOptions } from './snowflake/options'
export type { RowOf, TableDefinition } from './tables/definition'
export type { SpoolOptions, TuningOptions } from './tuning'
export type { Wait, WaitOptions } from './wait'
