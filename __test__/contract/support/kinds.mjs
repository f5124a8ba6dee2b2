// Every kind of channel, and the way to run one statement against them all.
import { describe, test } from 'node:test'
import { startRig } from './rig.mjs'

const elastic = { type: 'elastic' }
const table = { type: 'table' }
const clickhouse = { type: 'clickhouse' }
const files = { type: 'files' }
const spooled = (shape) => ({ ...shape, hasSpool: true })
const fanOut = (legs) => ({ type: 'fanOut', legs })

const NAMED_EXEMPTIONS = {
  handlers: 'a Named channel has offsets instead of tokens and handlers',
  feeds: 'a Named channel needs an offset for each row, so it has no appendAll and no stream',
  survivingFailure: 'a failed batch ends a Named channel, so that no later offset commits over a gap',
}
const FILE_EXEMPTIONS = {
  verdictPerRow: 'Snowpipe reports on a whole file, so the rows that loaded beside a bad one are in doubt',
}

const leavesOf = (shape) => (shape.legs ? Object.values(shape.legs).flatMap(leavesOf) : [shape])

function kind(name, shape, exemptions = {}) {
  const leaves = leavesOf(shape)
  return {
    name,
    shape,
    exemptions,
    isFanOut: shape.type === 'fanOut',
    isNamed: shape.type.startsWith('named'),
    isOnConnection: ['table', 'namedOnConnection'].includes(shape.type),
    /** Whether a client or a connection, with a flush of its own, stands behind the channel. */
    hasOwner: ['elastic', 'table'].includes(shape.type),
    hasSpool: leaves.every((leaf) => leaf.hasSpool),
    /** Whether every row waits on disk while it cannot be delivered. */
    keepsRows: leaves.every((leaf) => leaf.hasSpool || leaf.type === 'files'),
  }
}

const KINDS = [
  kind('Elastic', elastic),
  kind('Elastic with a spool', spooled(elastic)),
  kind("a connection's table", table),
  kind("a connection's table with a spool", spooled(table)),
  kind('ClickHouse', clickhouse),
  kind('ClickHouse with a spool', spooled(clickhouse)),
  kind('staged files', files, FILE_EXEMPTIONS),
  kind('a fan-out', fanOut({ elastic, clickhouse })),
  kind('a fan-out with spools', fanOut({ table: spooled(table), clickhouse: spooled(clickhouse) })),
  kind('a nested fan-out', fanOut({ table, inner: fanOut({ elastic: spooled(elastic), clickhouse }) })),
  kind('Named', { type: 'named' }, NAMED_EXEMPTIONS),
  kind("a connection's Named channel", { type: 'namedOnConnection' }, NAMED_EXEMPTIONS),
]

/**
 * Groups the statements of one guarantee. Most of them only wait, so a few run side by side. If all did, a busy machine
 * would make each outage so long that the pause before the next retry would outlast the test's waits.
 */
export const guarantee = (title, statements, { concurrency = 2 } = {}) => describe(title, { concurrency }, statements)

/**
 * Runs `check(rig, t)` once for each kind that `where` accepts. It leaves out a kind that is exempt from
 * `needs`. The timeout makes a stuck channel fail its test instead of hanging it.
 */
export function forEachKind(statement, ...rest) {
  const check = rest.pop()
  const { where = () => true, needs, skip, concurrency = true } = rest[0] ?? {}
  describe(statement, { concurrency, skip }, () => {
    for (const each of KINDS.filter((one) => where(one) && !one.exemptions[needs])) {
      test(each.name, { timeout: 90_000 }, async (t) => check(await startRig(t, each), t))
    }
  })
}
