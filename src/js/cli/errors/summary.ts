import { qualifiedName } from '../../sql/quote'
import { count, print, printJson } from '../common'
import { oneLine } from '../output'
import type { SqlApi } from '../sql-api'
import { readTimeMs, type Scope, selectErrors } from './error-table'
import { maskValues } from './mask'

const ITEMS = [
  'ERROR_METADATA:error_source::STRING AS COLUMN_NAME',
  'ERROR_METADATA:error_message::STRING AS REASON',
  'COUNT(*) AS ROW_COUNT',
  'MIN(TIMESTAMP) AS FIRST_AT',
  'MAX(TIMESTAMP) AS LAST_AT',
]

interface Group {
  column: string | null
  reason: string
  rows: number
  firstAt: Date
  lastAt: Date
}

async function readGroups(api: SqlApi, scope: Scope): Promise<Group[]> {
  const groups = new Map<string, Group>()
  for await (const partition of selectErrors(api, scope, ITEMS, 'GROUP BY 1, 2')) {
    for (const row of partition) {
      const [column, reason] = [row.COLUMN_NAME ?? null, maskValues(row.REASON ?? '')]
      const [firstAt, lastAt] = [new Date(readTimeMs(row.FIRST_AT)), new Date(readTimeMs(row.LAST_AT))]
      const key = JSON.stringify([column, reason])
      const group = groups.get(key) ?? { column, reason, rows: 0, firstAt, lastAt }
      groups.set(key, group)
      group.rows += Number(row.ROW_COUNT)
      if (firstAt < group.firstAt) group.firstAt = firstAt
      if (lastAt > group.lastAt) group.lastAt = lastAt
    }
  }
  return [...groups.values()].sort((a, b) => b.rows - a.rows || a.firstAt.getTime() - b.firstAt.getTime())
}

function tabulate(groups: Group[]): string[] {
  const lines = [
    ['Rows', 'Column', 'First', 'Last', 'Reason'],
    ...groups.map(({ rows, column, firstAt, lastAt, reason }) => [
      rows.toLocaleString('en-US'),
      oneLine(column ?? '-'),
      firstAt.toISOString(),
      lastAt.toISOString(),
      reason,
    ]),
  ]
  const widths = [0, 1, 2, 3].map((at) => lines.reduce((most, cells) => Math.max(most, cells[at]?.length ?? 0), 0))
  return lines.map((cells) =>
    cells.map((cell, at) => cell[at === 0 ? 'padStart' : 'padEnd'](widths[at] ?? 0)).join('  '),
  )
}

export async function printSummary(api: SqlApi, scope: Scope, asJson: boolean): Promise<void> {
  const groups = await readGroups(api, scope)
  const table = qualifiedName(scope.table)
  const rejectedRows = groups.reduce((sum, { rows }) => sum + rows, 0)
  if (asJson) return printJson({ table, since: scope.since ?? null, rejectedRows, groups })
  const period = scope.since ? ` since ${scope.since.toISOString()}` : ''
  if (rejectedRows === 0) return print(`${table} has no rejected rows${period}.`)
  const heading = `${table} has ${count(rejectedRows, 'rejected row')}${period}.`
  print([heading, '', ...tabulate(groups), '', 'Values are masked. Add --rows to print the rows.'].join('\n'))
}
