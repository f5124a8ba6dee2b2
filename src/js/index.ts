export {
  createClient,
  createTableClient,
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
export type { LogRecord } from './log'
export type { Stats } from './metrics'
export type { CloseOptions } from './pipeline/close'
export type { ErrorDetail, SuccessDetail } from './pipeline/reporter'
export type { ChannelCloseOptions } from './snowflake/named-channel'
export type { OpenChannelOptions, OpenChannelResult } from './snowflake/named-channels'
export type { ClientOptions, ConnectionProperties, TableClientOptions } from './snowflake/options'
export type { ChannelStatus } from './snowflake/status'
export type { SpoolOptions, TuningOptions } from './tuning'
export type { Wait, WaitOptions } from './wait'
