import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { range, temporaryDirectory } from '../support/setup.mjs'
import { isInstalled } from './installed.mjs'
import { pythonSdkObstacle, runIsolated } from './support.mjs'

for (const [format, folder, stage] of [
  ['ndjson', 'files', 'DB.PUBLIC.STAGE'],
  ['csv', "it's a \\ dir; é", `@DB.PUBLIC."it's"/events/`],
]) {
  test(`snowflake-sdk stages ${format} files from ${folder} with PUT, and removes them once loaded`, async (t) => {
    // An obstacle that no install removes is the lack of a network namespace.
    const obstacle = pythonSdkObstacle()
    if (obstacle?.installable === false) return t.skip(obstacle.reason)
    if (!isInstalled(t, 'snowflake-sdk')) return
    const home = temporaryDirectory(t)
    const rows = range(25).map((id) => ({ id: String(id), note: id % 2 ? null : 'a "b"\n' }))
    const input = { home, dir: join(home, folder), stage, format, rows }
    const result = await runIsolated(new URL('put-with-driver.mjs', import.meta.url), input, { timeoutMs: 60_000 })
    result.rows.sort((a, b) => a.id - b.id)
    assert.deepEqual(result, { badLogin: 'Programmatic access token is invalid.', rows, staged: [], statements: 6 })
  })
}
