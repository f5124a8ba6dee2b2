// Compares the account of SNOWFLAKE_PROFILE, or else a second emulator, with the emulator. See docs/contributing/testing.md.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setLogger } from 'snowfeed'
import { start } from '../emulator/rest.mjs'
import { CASES } from './column-cases.mjs'
import { differences, readEmulatorOutcomes, readOutcomes } from './column-outcomes.mjs'

const profilePath = process.env.SNOWFLAKE_PROFILE
const live = {
  source: { profilePath },
  dbName: process.env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: process.env.SNOWFLAKE_SCHEMA || 'PUBLIC',
  warehouse: process.env.SNOWFLAKE_WAREHOUSE || undefined,
}

// Many of the rows are meant to be rejected.
setLogger(() => {})

test(`${profilePath ? 'Snowflake' : 'an emulator'} treats every kind of value as the emulator does`, async (t) => {
  const emulator = await readEmulatorOutcomes(await start(t))
  const account = profilePath ? await readOutcomes(live) : await readEmulatorOutcomes(await start(t))
  const found = differences(account, emulator)
  if (found.length > 0) assert.fail(`${found.length} of ${CASES.length} cases differ.\n\n${found.join('\n\n')}\n`)
})
