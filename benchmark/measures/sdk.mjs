// What the measures that involve Snowflake's SDK share.
import { pythonSdkObstacle } from '../../__test__/peers/support.mjs'

const obstacle = pythonSdkObstacle()

/** Entries for `compare`: the SDK at its defaults and with a buffer time of 10 ms. None if it cannot run. */
export const sdkEntries = (options) =>
  obstacle ? {} : { sdk: { trial: 'sdk', ...options }, tunedSdk: { trial: 'sdk', ...options, bufferMs: 10 } }

export const describeSdk = ({ sdk, tunedSdk }, describe) =>
  obstacle ? `SDK skipped (${obstacle.reason})` : `SDK ${describe(sdk)}, tuned ${describe(tunedSdk)}`

/** Judges a cost against the lower of the SDK's two. */
export function isWithinSdk({ snowfeed, sdk, tunedSdk }, figure, fraction) {
  return obstacle ? undefined : snowfeed[figure] <= fraction * Math.min(sdk[figure], tunedSdk[figure])
}
