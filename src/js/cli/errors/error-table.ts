import { literal, qualifiedName } from '../../sql/quote'
import { grantsFor, requireTable } from '../show'
import { type Row, type SqlApi, SqlError, unreadable } from '../sql-api'

const PRIVILEGES = ['SELECT', 'SELECT ERROR TABLE']

export interface Scope {
  /** Each part as Snowflake stores it. */
  table: string[]
  warehouse: string | undefined
  since: Date | undefined
}

/** The SQL API writes a timestamp as seconds with nine decimals. */
export function readTimeMs(cell: Row[string]): number {
  const [, seconds, fraction = ''] = /^(\d+)(?:\.(\d+))?$/.exec(cell ?? '') ?? unreadable()
  return Number(seconds + fraction.padEnd(3, '0').slice(0, 3))
}

function withFix(error: unknown, api: SqlApi, { table, warehouse }: Scope): unknown {
  if (!(error instanceof SqlError)) return error
  if (error.needsWarehouse) {
    const problem =
      warehouse === undefined
        ? "Reading the error table needs a warehouse, and this user has no default one. Name one with --warehouse, and use an analyst's --profile rather than a producer's."
        : `The warehouse ${qualifiedName([warehouse])} does not exist, or this profile's role has no USAGE on it.`
    return new Error(`${problem}\nSnowflake said: ${error.message}`)
  }
  if (!error.isNotFound && !error.isForbidden) return error
  const problem = `This profile's role cannot read the error table of ${qualifiedName(table)}.`
  const advice = [
    `${problem} A producer's role usually may not, so use --profile with one that may, such as the kit's analyst role.`,
    `Or have the table's owner run:${grantsFor(api, table, PRIVILEGES)}`,
    'A table with a masking, row access or projection policy also needs READ UNREDACTED ERROR TABLE on the account.',
    `Snowflake said: ${error.message}`,
  ]
  return new Error(advice.join('\n'))
}

/** Selects from the rows that Snowpipe Streaming rejected, a partition at a time. `ending` follows the filter. */
export async function* selectErrors(api: SqlApi, scope: Scope, items: string[], ending: string): AsyncGenerator<Row[]> {
  const { table, warehouse, since } = scope
  const name = qualifiedName(table)
  if ((await requireTable(api, table, PRIVILEGES)).error_logging === 'OFF') {
    const problem = `${name} has error logging off, so Snowflake has not kept its rejected rows.`
    throw new Error(
      `${problem} To keep them from now on, have its owner run:\n  ALTER TABLE ${name} SET ERROR_LOGGING = TRUE;`,
    )
  }
  const statement = [
    `SELECT ${items.join(', ')}`,
    `FROM ERROR_TABLE(${name})`,
    "WHERE ERROR_METADATA:service::STRING = 'snowpipe_streaming'",
    ...(since ? [`AND TIMESTAMP >= ${literal(since.toISOString().replace('Z', '+00:00'))}::TIMESTAMP_LTZ`] : []),
    ending,
  ].join('\n')
  try {
    yield* api.partitions(statement, warehouse)
  } catch (error) {
    throw withFix(error, api, scope)
  }
}
