import { RealDate } from '../clock'
import { objectInPath, SCHEMA_PATH } from '../identifiers'
import type { Route } from '../route'

const HOUR_MS = 3_600_000

// These values are not the service's. They keep Snowflake's SDK sending rows over REST for as long as it will.
const SDK_PARAMETERS = {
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
}

/** Snowflake's SDK will not start without a stage. No storage stands behind this one. */
function placeholderStage(): object {
  return {
    expiry_time_ms: RealDate.now() + HOUR_MS,
    location_type: 'S3',
    use_s3_regional_url: false,
    // The underscores make the bucket name invalid, so nobody can own it.
    location: '_emulator_/stage/',
    path: 'stage/',
    region: 'emulator',
    storage_account: null,
    bucket_name: '_emulator_',
    path_prefix: 'stage/',
    creds: { AWS_KEY_ID: 'placeholder', AWS_SECRET_KEY: 'placeholder', AWS_TOKEN: 'placeholder' },
    parameters: SDK_PARAMETERS,
  }
}

const pipeInfo: Route = {
  kind: 'pipe-info',
  method: 'POST',
  path: new RegExp(`^/v2/streaming/${SCHEMA_PATH}/pipes/(?<name>[^/]+):pipe-info$`),
  serve(call, { tokens, pipes }) {
    tokens.check(call.request)
    pipes.ensurePipe(objectInPath(call))
    const body = {
      rowset_stage_location: placeholderStage(),
      durable_stage_location: placeholderStage(),
      encryption_info: { pipe_key: Buffer.alloc(32).toString('base64'), pipe_key_id: 1, diversifier: 'emulator' },
      parameter_overrides: {},
    }
    return { status: 200, body }
  },
}

export const pipeInfoRoutes = [pipeInfo]
