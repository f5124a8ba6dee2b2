import type { Channel, Pipe } from '../catalog'
import { objectInPath, SCHEMA_PATH } from '../identifiers'
import { parseObject } from '../json'
import { badRequest, Refusal, type Route, requireContentType } from '../route'

function channelStatus({ id }: Pipe, channel: Channel): object {
  return {
    database_name: id.database,
    schema_name: id.schema,
    pipe_name: id.name,
    channel_name: channel.name,
    channel_status_code: 'SUCCESS',
    last_committed_offset_token: null,
    created_on_ms: channel.createdOnMs,
    rows_inserted: channel.rowsInserted,
    rows_parsed: channel.rowsInserted,
    rows_error_count: 0,
    last_error_offset_upper_bound: null,
    last_error_message: null,
    last_error_timestamp_ms: null,
    snowflake_avg_processing_latency_ms: 0,
  }
}

const bulkChannelStatus: Route = {
  kind: 'status',
  method: 'POST',
  path: new RegExp(`^/v2/streaming/${SCHEMA_PATH}/pipes/(?<name>[^/]+):bulk-channel-status$`),
  serve(call, { tokens, catalog }) {
    tokens.check(call.request)
    requireContentType(call.request, 'application/json')
    const names = parseObject(call.payload.decoded().toString())?.channel_names
    if (!Array.isArray(names) || names.some((name) => typeof name !== 'string')) {
      throw badRequest('The body must be a JSON object whose channel_names is an array of strings.')
    }
    const id = objectInPath(call)
    const pipe = catalog.findPipe(id)
    if (!pipe) {
      const message = `Pipe ${id.database}.${id.schema}.${id.name} does not exist or is not authorized.`
      throw new Refusal(404, 'ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED', message)
    }
    const { elastic } = pipe
    const statuses = names.includes(elastic.name) ? { [elastic.name]: channelStatus(pipe, elastic) } : {}
    return { status: 200, body: { channel_statuses: statuses } }
  },
}

export const statusRoutes = [bulkChannelStatus]
