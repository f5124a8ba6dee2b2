// Snowflake's SDK through its Python binding, over TLS. `task` is cold, idle or window.
import { runIsolated } from '../../__test__/peers/support.mjs'

// Above about 1 MB in a batch, the SDK leaves REST for cloud storage.
export const MAX_SDK_WINDOW = 2500

export default function sdk(options) {
  const job = {
    task: 'window',
    outstanding: MAX_SDK_WINDOW,
    seconds: 1,
    warmUpSeconds: 0.2,
    poolBytes: 2e6,
    ...options,
  }
  if (job.outstanding > MAX_SDK_WINDOW) throw new Error(`The SDK's window may not pass ${MAX_SDK_WINDOW} rows.`)
  return runIsolated(new URL('../contestants/sdk/isolated.mjs', import.meta.url), job)
}
