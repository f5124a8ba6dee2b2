import { ConnectionCore } from '../channel/connection-core'
import type { SpoolFinding } from '../native/messages'
import { readTuning } from '../tuning'

export type Finding =
  | Exclude<SpoolFinding, { type: 'batch' }>
  /** `table` and `host` are those of a destination in Snowflake. */
  | (Extract<SpoolFinding, { type: 'batch' }> & { table: string | null; host: string | null })

/** Reads a spool for the `snowfeed` command, and changes nothing. The batches of `exported` come with their text. */
export function* inspectSpool(dir: string, exported: string[] = []): Generator<Finding> {
  const { bridge } = new ConnectionCore({ name: 'snowfeed', tuning: readTuning({}) })
  try {
    bridge.query('StartInspection', { dir, exported })
    for (let found = bridge.query('NextFinding', {}); found; found = bridge.query('NextFinding', {})) {
      if (found.type === 'batch') {
        const [table = null, host = null] =
          bridge.query('DescribeDestination', { destination: found.destination }) ?? []
        yield { ...found, table, host }
      } else yield found
    }
  } finally {
    bridge.release()
  }
}
