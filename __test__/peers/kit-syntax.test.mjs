import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TWELVE_TABLES } from '../support/kit-tables.mjs'
import { isInstalled } from './installed.mjs'
import { AWKWARD_KEY, AWKWARD_TABLE, awkwardRow, initKit, kitFor, partsOfAlert } from './kit-statements.mjs'
import { rejectedBySqlfluff } from './sqlfluff.mjs'

const NOTIFY = ['--notify', "o'neil@example.com,ops@example.com"]

// Snowflake documents each of these, and sqlfluff 4.5 does not know it. The rest of the statement is still checked,
// with a stand-in that sqlfluff knows.
const FALSE_ALARMS = [
  ['GRANT EVOLVE SCHEMA ON TABLE', 'GRANT INSERT ON TABLE'],
  ['GRANT SELECT ERROR TABLE ON TABLE', 'GRANT SELECT ON TABLE'],
  [', CREATE ALERT ON SCHEMA', ' ON SCHEMA'],
  ['GRANT OPERATE, MONITOR ON ALERT', 'GRANT OPERATE, MONITOR ON TASK'],
  ['GRANT EXECUTE MANAGED ALERT', 'GRANT EXECUTE ALERT'],
  // It knows no form of an email integration, so nothing of these two statements is checked.
  [/^(?:CREATE|ALTER) NOTIFICATION INTEGRATION .*/gs, 'SELECT 1;'],
  // A stage's location is a string, in which a quote is doubled.
  [`'@"my db''s"`, `'@"my dbs"`],
  // A backslash escapes nothing in a quoted name.
  ['\\"', '"'],
]

test('sqlfluff parses every statement, apart from its known false alarms', async (t) => {
  if (!isInstalled(t, 'sqlfluff')) return
  const kits = [
    await initKit(t, ['--template', 'sensors', '--files']),
    await initKit(t, ['--template', 'clickstream', '--files', 'csv']),
    await initKit(t, ['--template', 'segment']),
    await initKit(t, [], [{ n: 1, at: '2026-01-31 12:00:00' }]),
    await initKit(t, ['--key', AWKWARD_KEY, '--table', AWKWARD_TABLE, '--files', ...NOTIFY], [awkwardRow(1, 1)]),
    await kitFor(t, TWELVE_TABLES, '--files', ...NOTIFY),
  ]
  // To sqlfluff, the block in an alert's action is only a string.
  const { actions } = partsOfAlert(kits.at(-1).statements.find((sql) => sql.startsWith('CREATE OR REPLACE ALERT')))
  const statements = [...new Set(kits.flatMap((kit) => kit.statements)), ...actions]
  const withStandIns = (sql) => FALSE_ALARMS.reduce((text, [known, standIn]) => text.replaceAll(known, standIn), sql)
  const stillFalseAlarms = FALSE_ALARMS.map(([known]) =>
    statements.findLast((sql) => sql.replaceAll(known, '') !== sql),
  )
  const planted = statements.find((sql) => sql.includes('QUALIFY')).replace('PARTITION BY', 'PARTITION ON')

  const rejected = rejectedBySqlfluff(t, [...statements.map(withStandIns), ...stillFalseAlarms, planted])
  assert.deepEqual(rejected.sort(), [...stillFalseAlarms, planted].sort())
})
