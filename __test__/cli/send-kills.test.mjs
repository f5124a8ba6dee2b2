// The same test for Parquet needs DuckDB, and is among the peers' tests.
import { writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { padded, range } from '../support/setup.mjs'
import { assertSurvivesKills, KILLS, ROWS_TO_KILL } from './send-support.mjs'

const linesOf = (write) =>
  range(ROWS_TO_KILL)
    .map((id) => `${write(padded(id, 200))}\n`)
    .join('')

test(`${KILLS} kills of a load of NDJSON leave each row once`, (t) =>
  assertSurvivesKills(t, (path) => writeFileSync(path, linesOf(JSON.stringify))))

test(`${KILLS} kills of a load of gzipped CSV leave each row once`, (t) =>
  assertSurvivesKills(t, (path) =>
    writeFileSync(path, gzipSync(`id,pad\n${linesOf(({ id, pad }) => `${id},"\n${pad}"`)}`)),
  ))
