import { test } from 'node:test'
import { assertSurvivesKills, KILLS, ROWS_TO_KILL } from '../cli/send-support.mjs'
import { isInstalled } from './installed.mjs'
import { writeParquet } from './parquet-files.mjs'

test(`${KILLS} kills of a load of Parquet leave each row once`, async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const select = `SELECT range AS id, repeat('x', 200) AS pad FROM range(${ROWS_TO_KILL})`
  await assertSurvivesKills(t, (path) => writeParquet(path, select, 'ROW_GROUP_SIZE 30000'))
})
