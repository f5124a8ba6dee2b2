// Everything that the entry points share, bundled once as dist/core.js so that they have the same error class and
// logger. An entry point imports values from outside its own folder only through this file.

export { ConnectionCore } from './channel/connection-core'
export { StandaloneChannel } from './channel/standalone-channel'
export { failure, StreamingIngestError } from './errors'
export { fanOut } from './fan-out/fan-out'
export { setLogger } from './log'
export { metricsText } from './metrics'
export { openAccount } from './snowflake/account'
export { StreamingIngestClient } from './snowflake/client'
export { Connection, connect } from './snowflake/connection'
export { createClient, createTableClient, readPipe } from './snowflake/create-client'
export { StreamingIngestElasticChannel } from './snowflake/elastic-channel'
export { StreamingIngestChannel } from './snowflake/named-channel'
export { splitTableName } from './snowflake/names'
export { DISCOVER, loadProfile } from './snowflake/profile'
export { inspectSpool } from './snowflake/spool-findings'
export { checkOptions, readCount, readDir, readName, readTuning } from './tuning'
