import assert from 'node:assert/strict'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { gunzipSync } from 'node:zlib'
import { emulatedProject, runCli, startCli } from '../support/cli.mjs'
import { MISSING_TABLE, startConnection, tableOf } from '../support/connections.mjs'
import { numbered, range, rejection, temporaryDirectory } from '../support/setup.mjs'
import { bulky } from '../support/spool.mjs'

const BOUNDED = { timeout: 300_000 }
const FIXTURE_ROWS = [
  '{"id":0,"text":"é 😀"}',
  '{"id":1,"big":12345678901234567890}',
  '{"id":2,"nested":{"list":[null]}}',
]
const FIXTURE_OLDEST_MS = 1_798_173_858_364
const TWO_TABLES = { CLICKS: numbered(3), 'SHOP.RAW.ORDERS': numbered(2) }
const BAD_ROW = { status: 400, body: { code: 'ERR_ROW_IS_INVALID', message: 'Row 1 is invalid.' } }

const linesOf = (text) => text.split('\n').slice(0, -1)
const asLines = (rows) => rows.map((row) => JSON.stringify(row))
const contentsOf = (dir) => Object.fromEntries(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name))]))

/** A directory that a release wrote in format 1. */
function fixture(t, name) {
  const dir = temporaryDirectory(t)
  const { files } = JSON.parse(readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8'))
  for (const [file, lines] of Object.entries(files)) {
    writeFileSync(join(dir, file), gunzipSync(Buffer.from(lines.join(''), 'base64')))
  }
  return dir
}

/** A connection that has spooled these rows, by table, and cannot send them until `end` is called. */
async function startWriter(t, tables, dir) {
  const writer = await startConnection(t, { spool: { dir } })
  const end = writer.emulator.fault({ on: 'all', status: 503, times: Infinity })
  for (const [name, rows] of Object.entries(tables)) await writer.connection.table(name).appendRowsToSpool(rows)
  return { ...writer, end }
}

/** A directory in which such a connection has left its rows. */
async function leave(t, tables, existingDir) {
  const { connection, dir } = await startWriter(t, tables, existingDir)
  await connection.close({ waitForFlush: false })
  return dir
}

async function statusOf(dir) {
  const { code, stdout, stderr } = await runCli(['spool', 'status', dir, '--json'])
  assert.equal(code, 0, stderr)
  return JSON.parse(stdout)
}

const rowsByTable = ({ destinations }) => Object.fromEntries(destinations.map(({ table, rows }) => [table, rows]))

async function exported(dir, ...args) {
  const { code, stdout, stderr } = await runCli(['spool', 'export', dir, ...args])
  assert.equal(code, 0, stderr)
  return linesOf(stdout)
}

/** Gives the exit code beside the fields of the report. */
async function drain({ run }, dir, ...args) {
  const { code, stdout } = await run(['spool', 'drain', dir, '--json', ...args])
  return { code, ...JSON.parse(stdout) }
}

const drained = (sentRows) => ({
  code: 0,
  ok: true,
  sentRows,
  failedRows: 0,
  rejectedRows: 0,
  isCountFinal: true,
  remainingRows: 0,
})
const notDrained = (counts) => ({ ...drained(0), code: 1, ok: false, ...counts })

describe('spool status', BOUNDED, () => {
  test('lists what waits for each table, needs no profile, and changes nothing', async (t) => {
    const startedAtMs = Date.now()
    const dir = await leave(t, TWO_TABLES)
    const before = contentsOf(dir)
    const { destinations, ...rest } = await statusOf(dir)
    assert.deepEqual(rest, { dir, lostRows: 0, deadLetters: [], setAside: [], problems: [] })
    assert.deepEqual(rowsByTable({ destinations }), { 'DB.PUBLIC.CLICKS': 3, 'SHOP.RAW.ORDERS': 2 })
    for (const { destination, host, bytes, oldest } of destinations) {
      assert.match(destination, /snowflake/i)
      assert.equal(host, '127.0.0.1')
      assert.ok(bytes > 0 && new Date(oldest) >= startedAtMs - 1000 && new Date(oldest) <= Date.now())
    }
    assert.deepEqual(contentsOf(dir), before)
  })

  test('prints the tables and their counts, and no value of a row', async (t) => {
    const dir = await leave(t, { CLICKS: range(7).map(() => ({ card: 'alice-4111' })) })
    const { code, stdout } = await runCli(['spool', 'status', dir])
    assert.equal(code, 0)
    assert.match(stdout, /DB\.PUBLIC\.CLICKS[\s\S]*\b7\b/)
    assert.doesNotMatch(stdout, /alice/)
  })

  test('adds up what several writers left, and leaves out what was sent', async (t) => {
    const first = await startConnection(t, { spool: {} })
    await first.connection.table('CLICKS').appendRowsWithWait(numbered(10))
    await first.connection.close()
    assert.deepEqual((await statusOf(first.dir)).destinations, [])

    const writers = [await startWriter(t, TWO_TABLES, first.dir), await startWriter(t, TWO_TABLES, first.dir)]
    for (const { connection } of writers) await connection.close({ waitForFlush: false })
    assert.deepEqual(rowsByTable(await statusOf(first.dir)), { 'DB.PUBLIC.CLICKS': 6, 'SHOP.RAW.ORDERS': 4 })
  })

  test('reads format 1', async (t) => {
    const [{ table, host, rows, oldest }, ...others] = (await statusOf(fixture(t, 'spool-1.json'))).destinations
    assert.deepEqual([table, host, rows, others], ['DB.PUBLIC.EVENTS', '127.0.0.1', 3, []])
    assert.equal(new Date(oldest).getTime(), FIXTURE_OLDEST_MS)
  })

  test('reads a ClickHouse spool of format 1', async (t) => {
    const [{ destination, table, rows }] = (await statusOf(fixture(t, 'spool-1-clickhouse.json'))).destinations
    assert.match(`${destination} ${table}`, /clickhouse.*events/i)
    assert.equal(rows, 3)
  })

  test('lists a dead-letter file with its size', async (t) => {
    const { connection, emulator, dir } = await startConnection(t, { spool: {} })
    emulator.fault(BAD_ROW)
    await rejection(connection.table('CLICKS').appendRowWithWait({ id: 0 }))
    await connection.close()
    const { destinations, deadLetters } = await statusOf(dir)
    assert.deepEqual([destinations, deadLetters.map(({ bytes }) => bytes)], [[], ['{"id":0}\n'.length]])
    assert.ok(deadLetters[0].file.endsWith('dead-letter.DB.PUBLIC.CLICKS.ndjson'))
  })

  test('counts the rows that damage has cost, and export gives the rest', async (t) => {
    const { connection, dir } = await startWriter(t, {})
    for (const id of range(10)) await connection.table('CLICKS').appendRowToSpool(bulky(id))
    await connection.close({ waitForFlush: false })
    const [name, bytes] = Object.entries(contentsOf(dir)).find(([name]) => name.endsWith('.spool2'))
    bytes[bytes.indexOf(Buffer.from('ff534632', 'hex'), 4000) + 500] ^= 0xff
    writeFileSync(join(dir, name), bytes)

    const status = JSON.parse((await runCli(['spool', 'status', dir, '--json'])).stdout)
    assert.deepEqual([status.lostRows, rowsByTable(status)], [1, { 'DB.PUBLIC.CLICKS': 9 }])
    const { stdout, stderr } = await runCli(['spool', 'export', dir])
    assert.equal(linesOf(stdout).length, 9)
    assert.match(stderr, /damage|lost/i)
  })

  test('names a damaged file that was set aside, though no row waits', async (t) => {
    const dir = temporaryDirectory(t)
    writeFileSync(join(dir, 'damaged-1.db'), 'What was left')
    const { code, stdout } = await runCli(['spool', 'status', dir])
    assert.deepEqual([code, /damaged-1\.db was damaged/.test(stdout)], [1, true])
  })

  test('names a file of a newer format as a problem', async (t) => {
    const dir = await leave(t, TWO_TABLES)
    writeFileSync(join(dir, 'owner-1.spool3'), 'From a later release')
    const { destinations, problems } = JSON.parse((await runCli(['spool', 'status', dir, '--json'])).stdout)
    assert.deepEqual([destinations.length, problems.length], [2, 1])
    assert.match(JSON.stringify(problems), /owner-1\.spool3/)
  })
})

describe('spool export', BOUNDED, () => {
  test('prints every row as it was appended, in a form that send takes, and deletes nothing', async (t) => {
    const rows = [{ id: 0, text: 'é 😀\n', big: 12345678901234567890n, data: Buffer.from('snow') }]
    const dir = await leave(t, { CLICKS: [...rows, ...range(2000).map((id) => bulky(id + 1))] })
    const before = contentsOf(dir)
    const lines = await exported(dir)
    assert.equal(lines[0], '{"id":0,"text":"é 😀\\n","big":12345678901234567890,"data":"c25vdw=="}')
    assert.deepEqual(
      lines.map((line) => JSON.parse(line).id),
      range(2001),
    )
    assert.deepEqual(contentsOf(dir), before)

    const { emulator, run } = await emulatedProject(t)
    await run(['send', '--table', 'DB.PUBLIC.COPY'], { input: `${lines.join('\n')}\n` })
    assert.deepEqual(emulator.rows('COPY', { raw: true }).sort(), lines.sort())
  })

  test('needs --table if there are several, and takes any spelling of it', async (t) => {
    const dir = await leave(t, TWO_TABLES)
    const { code, stdout, stderr } = await runCli(['spool', 'export', dir])
    assert.deepEqual([code, stdout], [2, ''])
    for (const mention of [/--table/, /DB\.PUBLIC\.CLICKS/, /SHOP\.RAW\.ORDERS/]) assert.match(stderr, mention)
    assert.deepEqual(await exported(dir, '--table', 'DB.PUBLIC.CLICKS'), asLines(numbered(3)))
    assert.deepEqual(await exported(dir, '--table', 'shop."RAW".orders'), asLines(numbered(2)))
  })

  test('prints no row for a table that has none there, and says so', async (t) => {
    const { stdout, stderr } = await runCli([
      'spool',
      'export',
      await leave(t, TWO_TABLES),
      '--table',
      'DB.PUBLIC.TYPO',
    ])
    assert.equal(stdout, '')
    assert.match(stderr, /TYPO/)
  })

  for (const name of ['spool-1.json', 'spool-1-clickhouse.json']) {
    test(`reads the format 1 of ${name}, and leaves it as it was`, async (t) => {
      const dir = fixture(t, name)
      const before = contentsOf(dir)['spool.db']
      assert.deepEqual(await exported(dir), FIXTURE_ROWS)
      assert.deepEqual(contentsOf(dir)['spool.db'], before)
    })
  }
})

describe('spool drain', BOUNDED, () => {
  test('sends every table on one sign-in, and leaves nothing to send again', async (t) => {
    const [project, dir] = [await emulatedProject(t), await leave(t, TWO_TABLES)]
    const { emulator } = project
    assert.deepEqual(await drain(project, dir), drained(5))
    assert.equal(emulator.requests.filter(({ kind }) => kind === 'token').length, 1)
    assert.deepEqual([await drain(project, dir), (await statusOf(dir)).destinations], [drained(0), []])
    assert.deepEqual([emulator.rows('DB.PUBLIC.CLICKS'), emulator.rows('SHOP.RAW.ORDERS')], Object.values(TWO_TABLES))
  })

  test('says how many rows it sent, with the profile that --profile names', async (t) => {
    const [{ cwd }, dir] = [await emulatedProject(t), await leave(t, TWO_TABLES)]
    const { code, stdout, stderr } = await runCli(['spool', 'drain', dir, '--profile', join(cwd, 'profile.json')])
    assert.equal(code, 0, stderr)
    assert.match(stdout, /\b5 rows/)
  })

  test('sends format 1 and format 2 from one directory, and then removes the old file', async (t) => {
    const project = await emulatedProject(t)
    const dir = await leave(t, TWO_TABLES, fixture(t, 'spool-1.json'))
    assert.deepEqual(await drain(project, dir), drained(8))
    assert.deepEqual(project.emulator.rows('DB.PUBLIC.EVENTS', { raw: true }).sort(), FIXTURE_ROWS)
    assert.equal(existsSync(join(dir, 'spool.db')), false)
  })

  test("leaves ClickHouse's rows, and fails", async (t) => {
    const [project, dir] = [await emulatedProject(t), fixture(t, 'spool-1-clickhouse.json')]
    assert.deepEqual(await drain(project, dir), notDrained({ remainingRows: 3 }))
    assert.deepEqual([project.emulator.rows('EVENTS'), await exported(dir)], [[], FIXTURE_ROWS])
  })

  test('gives up at --timeout in an outage, and a later run sends the rows', async (t) => {
    const [project, dir] = [await emulatedProject(t), await leave(t, TWO_TABLES)]
    const end = project.emulator.fault({ status: 503, times: Infinity })
    assert.deepEqual(await drain(project, dir, '--timeout', '0.5'), notDrained({ remainingRows: 5 }))
    end()
    assert.deepEqual(await drain(project, dir), drained(5))
  })

  test('sends the other tables when one is missing, and names that one', async (t) => {
    const [project, dir] = [await emulatedProject(t), await leave(t, TWO_TABLES)]
    project.emulator.fault({ ...MISSING_TABLE, times: Infinity, when: (request) => tableOf(request) === 'ORDERS' })
    const { code, stdout, stderr } = await project.run(['spool', 'drain', dir, '--json', '--timeout', '3'])
    assert.deepEqual({ code, ...JSON.parse(stdout) }, notDrained({ sentRows: 3, remainingRows: 2 }))
    assert.match(stderr, /ORDERS/)
  })

  test('fails when a row is refused, and keeps it as a dead letter', async (t) => {
    const [project, dir] = [await emulatedProject(t), await leave(t, { CLICKS: numbered(3), BAD: [{ id: 9 }] })]
    project.emulator.fault({ ...BAD_ROW, times: Infinity, when: (request) => tableOf(request) === 'BAD' })
    assert.deepEqual(await drain(project, dir), notDrained({ sentRows: 3, failedRows: 1 }))
    assert.equal(readFileSync(join(dir, 'dead-letter.DB.PUBLIC.BAD.ndjson'), 'utf8'), '{"id":9}\n')
  })

  test('keeps every row when the sign-in is refused', async (t) => {
    const [{ emulator, write, run }, dir] = [await emulatedProject(t), await leave(t, TWO_TABLES)]
    write('profile.json', JSON.stringify({ ...emulator.properties, user: 'NOBODY' }))
    const { code, stderr } = await run(['spool', 'drain', dir, '--timeout', '2'])
    assert.equal(code, 1)
    assert.match(stderr, /refused/)
    assert.deepEqual(rowsByTable(await statusOf(dir)), { 'DB.PUBLIC.CLICKS': 3, 'SHOP.RAW.ORDERS': 2 })
  })

  for (const [format, prepare] of Object.entries({
    1: (t) => fixture(t, 'spool-1.json'),
    2: (t) => leave(t, { EVENTS: numbered(3) }),
  })) {
    test(`sends format ${format} to a changed host only with the right --from-host`, async (t) => {
      const [project, dir] = [await emulatedProject(t), await prepare(t)]
      const { emulator, write, run } = project
      write(
        'profile.json',
        JSON.stringify({ ...emulator.properties, url: emulator.url.replace('127.0.0.1', 'localhost') }),
      )
      emulator.fault({ on: 'hostname', body: 'localhost', times: Infinity })

      const { code, stderr } = await run(['spool', 'drain', dir])
      assert.equal(code, 1)
      for (const mention of [/127\.0\.0\.1/, /--from-host/]) assert.match(stderr, mention)
      assert.deepEqual(await drain(project, dir, '--from-host', '127.0.0.2'), notDrained({ remainingRows: 3 }))
      assert.deepEqual(emulator.rows('EVENTS'), [])

      assert.deepEqual(await drain(project, dir, '--from-host', '127.0.0.1'), drained(3))
      assert.deepEqual([emulator.rows('DB.PUBLIC.EVENTS').length, (await statusOf(dir)).destinations], [3, []])
    })
  }
})

test("a live writer's rows are shown and exported, but left for it to send", BOUNDED, async (t) => {
  const { connection, dir, end, ids } = await startWriter(t, { CLICKS: numbered(3) })
  assert.deepEqual(rowsByTable(await statusOf(dir)), { 'DB.PUBLIC.CLICKS': 3 })
  assert.deepEqual(await exported(dir), asLines(numbered(3)))
  const project = await emulatedProject(t)
  assert.deepEqual(await drain(project, dir, '--timeout', '2'), notDrained({ remainingRows: 3 }))

  await connection.table('CLICKS').appendRowToSpool({ id: 3 })
  end()
  await connection.close()
  assert.deepEqual([ids('CLICKS'), project.emulator.rows('CLICKS')], [range(4), []])
})

test('each command needs a directory, and names one that is missing without creating it', BOUNDED, async (t) => {
  const { cwd, run } = await emulatedProject(t)
  for (const command of ['status', 'export', 'drain']) {
    assert.equal((await run(['spool', command])).code, 2)
    const { code, stdout, stderr } = await run(['spool', command, 'mistyped'])
    assert.deepEqual([code, stdout, existsSync(join(cwd, 'mistyped'))], [1, '', false], command)
    assert.match(stderr, /mistyped/)
  }
})

test('export gives every row once, although a running producer moves them meanwhile', BOUNDED, async (t) => {
  const { connection, emulator, dir } = await startConnection(t, { spool: { maxBytes: 16 * 2 ** 20 } })
  emulator.fault({ ...MISSING_TABLE, times: Infinity, when: (request) => tableOf(request) === 'STUCK' })
  async function produce(ids) {
    for (const id of ids) {
      const stuck = connection.table('STUCK').appendRowToSpool(bulky(id, 5000))
      await Promise.all([stuck, connection.table('FLOWING').appendRowWithWait(bulky(id, 15_000))])
    }
  }
  await produce(range(300))
  const { child, exited } = startCli(['spool', 'export', dir, '--table', 'DB.PUBLIC.STUCK'])
  await once(child.stdout, 'data')
  child.stdout.pause()
  await produce(range(300).map((id) => 300 + id))
  child.stdout.resume()
  const { code, stdout, stderr } = await exited
  const ids = linesOf(stdout).map((line) => JSON.parse(line).id)
  assert.deepEqual([code, ids.filter((id) => id < 300).sort((a, b) => a - b)], [0, range(300)], stderr)
})

test("status refuses a file channel's directory", BOUNDED, async (t) => {
  const { code, stdout } = await runCli(['spool', 'status', fixture(t, 'files-1.json')])
  assert.equal(code, 1)
  assert.match(stdout, /^(?!.*No rows wait).*file channel/s)
})
