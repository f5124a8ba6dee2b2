import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { ascending, mockClickHouse } from '../support/clickhouse.mjs'
import { idsIn, startMock } from '../support/mock.mjs'
import { canPreload, compilePreload } from '../support/preload.mjs'
import { range, temporaryDirectory, until, watch } from '../support/setup.mjs'
import { BOUNDED } from '../support/spool.mjs'

const skip = !canPreload() && 'needs Linux and gcc'

test('neither the disk nor compression waits for DNS', { ...BOUNDED, skip }, async (t) => {
  const dir = temporaryDirectory(t)
  const env = {
    LD_PRELOAD: compilePreload('slow-dns', dir),
    DNS_STARTED: join(dir, 'started'),
    DNS_RELEASED: join(dir, 'released'),
  }
  const [snowflake, server] = [await startMock(t), await mockClickHouse(t)]
  const clickhouse = { ...server.options, database: 'db', table: 'events' }
  const options = { dir, clickhouse, properties: snowflake.properties, compression: 'none' }
  const { child, nextMessage, exited } = runProgram(t, 'slow-dns.mjs', options, { env })

  // No lookup ends until the test says so, which makes this a matter of order and not of speed.
  const spooled = watch(nextMessage())
  await until(() => spooled.state !== 'pending')
  assert.deepEqual([spooled.error, server.inserts()], [undefined, []])

  writeFileSync(env.DNS_RELEASED, '')
  child.send('released')
  const { code, stderr } = await exited
  assert.equal(code, 0, stderr)
  const sent = snowflake.requests('append').filter(({ path }) => path.includes('EVENTS'))
  assert.deepEqual([ascending(sent.flatMap(idsIn)), server.ids().length], [range(5), 40])
})
