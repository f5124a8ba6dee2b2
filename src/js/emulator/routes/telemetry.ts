import type { Route } from '../route'

/** Snowflake's SDK reports on itself here. The report is discarded. */
const telemetry: Route = {
  kind: 'other',
  method: 'POST',
  path: /^\/telemetry\/send\/sessionless$/,
  serve: () => ({ status: 200, body: { success: true, code: '', message: '', data: '' } }),
}

export const telemetryRoutes = [telemetry]
