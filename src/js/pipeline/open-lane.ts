import type { BinaryInputFormat } from '../encode/special'
import { serveMetricsIfEnabled } from '../metrics'
import { Bridge } from '../native/bridge'
import type { Tuning } from '../tuning'
import { Lane } from './lane'
import { SpooledLane } from './spooled-lane'

/** Gives `build` a new bridge, and releases it if that fails. */
export async function withBridge<T>(name: string, tuning: Tuning, build: (bridge: Bridge) => Promise<T>): Promise<T> {
  const bridge = new Bridge(name, tuning.maxBufferedBytes)
  try {
    const [built] = await Promise.all([build(bridge), serveMetricsIfEnabled()])
    return built
  } catch (error) {
    bridge.release()
    throw error
  }
}

/** Starts an unordered channel in Rust with `request`, through the spool if there is one. */
export async function openLane(
  bridge: Bridge,
  { spool }: Tuning,
  format: BinaryInputFormat,
  request: { call: string },
) {
  const lane = spool ? new SpooledLane(bridge, format, spool) : new Lane(bridge, format)
  await bridge.call({ ...request, channel: lane.id })
  // A spool may be full from the start.
  lane.budget.handedOver(0)
  return lane
}
