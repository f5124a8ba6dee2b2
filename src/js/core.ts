// Everything that the entry points share, bundled once as dist/core.js so that they have the same error class and
// logger. An entry point imports values from outside its own folder only through this file.

export { failure, failureFrom, StreamingIngestError } from './errors'
export { fanOut } from './fan-out/fan-out'
export { setLogger } from './log'
export { metricsText } from './metrics'
export { describeEnvironment } from './native/environment'
export { Lane } from './pipeline/lane'
export { openLane, withBridge } from './pipeline/open-lane'
export { StandaloneChannel } from './pipeline/standalone-channel'
export { openAccount } from './snowflake/account'
export { StreamingIngestClient } from './snowflake/client'
export { createClient, createTableClient } from './snowflake/connect'
export { StreamingIngestElasticChannel } from './snowflake/elastic-channel'
export { loadProfile } from './snowflake/load'
export { StreamingIngestChannel } from './snowflake/named-channel'
export { readName } from './snowflake/options'
export { checkOptions, readCount, readTuning } from './tuning'
