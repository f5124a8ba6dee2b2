// Everything that the entry points share, bundled once as dist/core.js so that they have the same error class and
// logger. An entry point imports values from outside its own folder only through this file.

export { StreamingIngestError } from './errors'
export { setLogger } from './log'
export { metricsText } from './metrics'
export { openAccount } from './snowflake/account'
export { StreamingIngestClient } from './snowflake/client'
export { createClient, createTableClient } from './snowflake/connect'
export { StreamingIngestElasticChannel } from './snowflake/elastic-channel'
export { StreamingIngestChannel } from './snowflake/named-channel'
