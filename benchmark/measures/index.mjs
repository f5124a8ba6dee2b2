import { clickhouse } from './clickhouse.mjs'
import { collector } from './collector.mjs'
import { cpu, declared, overFloor, scale, wire } from './cost.mjs'
import { delivery } from './delivery.mjs'
import { appendTime, loopDelay } from './event-loop.mjs'
import { kafka } from './kafka.mjs'
import { coldStart, idleAcknowledgement, smallWindow } from './latency.mjs'
import { named } from './named.mjs'
import { sendMeasures } from './send.mjs'
import { drain, spool } from './spool.mjs'
import { tables } from './tables.mjs'
import { throughputMeasures } from './throughput.mjs'
import { uplink } from './uplink.mjs'
import { perTurn, settle, webServer } from './web-server.mjs'

/** A measure takes a runner and returns rows of the results table: `{ label, target?, value, met?, bar? }`. */
export const MEASURES = {
  'per-turn': perTurn,
  'web-server': webServer,
  settle,
  floor: overFloor,
  declared,
  ...throughputMeasures,
  uplink,
  'append-time': appendTime,
  'loop-delay': loopDelay,
  window: smallWindow,
  cpu,
  'cold-start': coldStart,
  idle: idleAcknowledgement,
  named,
  tables,
  wire,
  scale,
  spool,
  drain,
  collector,
  ...sendMeasures,
  delivery,
  clickhouse,
  kafka,
}
