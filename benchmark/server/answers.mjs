// What the sink says to each call. It checks no credentials and reads no rows.
import { appendToNamed, channelNames, committedOffset, openChannel } from './named-channel.mjs'

export const CHANNEL_NAME = 'BENCHMARK'
const HOUR_MS = 3_600_000

const KINDS = [
  [/\/(tables\/[^/]+|ELASTIC)\/rows$/, 'elastic'],
  [/\/rows$/, 'named'],
  [/^\/probe$/, 'probe'],
  [/\/hostname$/, 'hostname'],
  [/^\/oauth\/token$/, 'token'],
  [/:pipe-info$/, 'pipe-info'],
  [/:bulk-channel-status$/, 'status'],
  [/\/channels\/[^/]+$/, 'open'],
  [/^\/telemetry\//, 'telemetry'],
]

// Snowflake's SDK will not start without a stage. The underscores make the bucket name invalid, so nobody can own it.
// The parameters are not the service's: they keep the SDK sending rows over REST.
const STAGE = {
  expiry_time_ms: Date.now() + HOUR_MS,
  location_type: 'S3',
  use_s3_regional_url: false,
  location: '_sink_/stage/',
  path: 'stage/',
  region: 'sink',
  storage_account: null,
  bucket_name: '_sink_',
  path_prefix: 'stage/',
  creds: { AWS_KEY_ID: 'placeholder', AWS_SECRET_KEY: 'placeholder', AWS_TOKEN: 'placeholder' },
  parameters: {
    max_client_lag_seconds: 1,
    rowset_flush_threshold_kb: 65535,
    max_buffered_kb_for_rowset_mode: 65535,
    rowset_threshold_lookback_seconds: 10,
    rowset_threshold_ewma_weight: 50,
    target_file_size_compressed_mb: 16,
    cpu_throttle_high_watermark_percent: 100,
    cpu_throttle_low_watermark_percent: 99,
    mem_throttle_high_watermark_percent: 100,
    mem_throttle_low_watermark_percent: 99,
  },
}

const TOKEN = [{ alg: 'HS256', typ: 'JWT' }, { exp: Math.floor((Date.now() + HOUR_MS) / 1000) }, 'unsigned']
  .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
  .join('.')

const json = (value) => ({ body: JSON.stringify(value) })

const statusOf = (name) => ({
  database_name: 'DB',
  schema_name: 'PUBLIC',
  pipe_name: 'EVENTS-STREAMING',
  channel_name: name,
  channel_status_code: 'SUCCESS',
  last_committed_offset_token: committedOffset(name),
  created_on_ms: 0,
  rows_inserted: 0,
  rows_parsed: 0,
  rows_error_count: 0,
})

const ANSWERS = {
  elastic: () => json({ message: 'OK', status_code: 0, next_continuation_token: '0_0' }),
  named: appendToNamed,
  probe: () => json({}),
  hostname: () => ({ body: '127.0.0.1' }),
  token: () => ({ body: TOKEN }),
  'pipe-info': () =>
    json({
      rowset_stage_location: STAGE,
      durable_stage_location: STAGE,
      encryption_info: { pipe_key: Buffer.alloc(32).toString('base64'), pipe_key_id: 1, diversifier: 'sink' },
      parameter_overrides: {},
    }),
  status: () =>
    json({
      channel_statuses: Object.fromEntries(['ELASTIC', ...channelNames()].map((name) => [name, statusOf(name)])),
    }),
  open: (request) => json({ next_continuation_token: '0_0', channel_status: statusOf(openChannel(request)) }),
  telemetry: () => json({ success: true, code: '', message: '', data: '' }),
  unknown: () => ({ status: 400, ...json({ code: 'UNKNOWN_CALL' }) }),
}

export function kindOf(request) {
  const [path] = request.url.split('?')
  return KINDS.find(([pattern]) => pattern.test(path))?.[1] ?? 'unknown'
}

export const answer = (kind, request) => ANSWERS[kind](request)
