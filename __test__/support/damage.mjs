// What must hold after any damage to a spool, whatever its format.
import assert from 'node:assert/strict'
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { metricsText } from 'snowfeed'
import { captureLogs, until } from './setup.mjs'
import { damagedFiles, errorsIn, FLUSH_MS } from './spool.mjs'

const FRESH_ID = 10_000

export const SEEDS = process.env.SEED ? [Number(process.env.SEED)] : [1, 2, 3]

/** `damage` changes the bytes in place, or gives other ones. */
export function damageFile(path, damage) {
  const bytes = readFileSync(path)
  const result = damage(bytes)
  writeFileSync(path, Buffer.isBuffer(result) && result.length !== bytes.length ? result : bytes)
}

/**
 * Starts a client on a damaged spool that held `rows`. No altered row is sent, a loss is reported once and set aside,
 * and the spool works afterwards. It gives the number of rows that were `lost`, and the number `counted` as failed.
 */
export async function replayDamaged(t, { dir, open, drain, stored, ids }, rows) {
  const logs = captureLogs(t)
  const { client, channel } = await open()
  const error = await client.waitForFlush(FLUSH_MS).catch((failure) => failure)
  await client.waitForFlush(FLUSH_MS)
  for (const row of stored()) assert.deepEqual(row, rows[row.id])
  const lost = rows.length - ids().length
  if (lost > 0) {
    assert.equal(error?.errorCode, 'SpoolError', `${lost} rows were lost without an error`)
    await until(() => errorsIn(logs).length > 0)
  }
  const counted = client.getStats().rowsFailed
  assert.match(metricsText(), new RegExp(`^snowfeed_rows_failed_total\\{.*\\} ${counted}$`, 'm'))

  await channel.appendRowWithWait({ id: FRESH_ID })
  await client.close()
  if (lost > 0) assert.notDeepEqual(damagedFiles(dir), [])
  if (process.platform !== 'win32') {
    for (const name of damagedFiles(dir)) assert.equal(statSync(join(dir, name)).mode & 0o077, 0, name)
  }
  const sent = stored().length
  await drain()
  assert.deepEqual([stored().length, ids().at(-1)], [sent, FRESH_ID])
  return { lost, counted, error }
}
