import assert from 'node:assert/strict'
import { once } from 'node:events'
import { describe, test } from 'node:test'
import { assertExit } from '../emulator/kit.mjs'
import { connect, tablePath } from '../emulator/rest.mjs'
import { sqlApi } from '../emulator/sql.mjs'
import { filesOf, sender } from '../emulator/table.mjs'
import { emulatedProject, projectWith, startCli } from '../support/cli.mjs'
import { range, until } from '../support/setup.mjs'
import { resultOf, startRecordingSqlApi, strikeStatement } from './sql-results.mjs'

const TABLE = 'DB.PUBLIC.EVENTS'
const ERRORS = ['errors', '--table', TABLE]
const AT = '1767225600.123456789'

async function startProject(t, options) {
  const columns = { ID: 'NUMBER NOT NULL', AMOUNT: 'NUMBER(5,2)', NOTE: 'VARCHAR(5)' }
  const project = await emulatedProject(t, { tables: [{ name: TABLE, columns }], ...options })
  const client = await connect(project.emulator)
  return {
    ...project,
    client,
    send: sender(client),
    errors: (...args) => project.run([...ERRORS, ...args]),
    answerQuery: (fault) => strikeStatement(project.emulator, 1, fault),
  }
}

describe('the summary', () => {
  test('groups rows by column and reason, largest first, and shows no value', async (t) => {
    const { send, errors } = await startProject(t)
    const startMs = Date.now()
    await send({ ID: 1, NOTE: "secret's out" }, {}, { ID: 2, AMOUNT: 'secret-a' }, { ID: 3 })
    const betweenMs = Date.now()
    await until(() => Date.now() > betweenMs)
    await send({ ID: 4, AMOUNT: 'secret-b' }, { ID: 5, AMOUNT: 'secret-b' }, { ID: 6, NOTE: { secret: 1 } })

    const { groups, ...report } = JSON.parse(assertExit(await errors('--json'), 0).stdout)
    assert.deepEqual(report, { table: TABLE, since: null, rejectedRows: 6 })
    assert.deepEqual(
      groups.map(({ rows, column, reason }) => [rows, column, reason]),
      [
        [3, 'AMOUNT', "Numeric value '…' is not recognized"],
        [2, 'NOTE', "String '…' is too long and would be truncated"],
        [1, 'ID', 'NULL result in a non-nullable column'],
      ],
    )
    const [firstMs, lastMs] = [groups[0].firstAt, groups[0].lastAt].map(Date.parse)
    assert.ok(startMs <= firstMs && firstMs <= betweenMs && betweenMs < lastMs)

    const { stdout } = assertExit(await errors(), 0)
    assert.match(
      stdout,
      /has 6 rejected rows\.\n\nRows +Column +First +Last +Reason\n +3 +AMOUNT +20\S+Z +20\S+Z +Numeric/,
    )
    assert.doesNotMatch(stdout, /secret/)
  })

  test('masks a value however the reason quotes it', async (t) => {
    const masked = {
      'Failed to cast variant value "a" to b" to FIXED': "Failed to cast variant value '…' to FIXED",
      'Failed to cast variant value {"a":["b"]} to DATE': "Failed to cast variant value '…' to DATE",
      'Failed to cast variant value true to REAL': "Failed to cast variant value '…' to REAL",
      "Can't parse 'a' b\nc' as date": "Can't parse '…' as date",
      "String 'cut, and it's short": "String '…'",
      'Out of range: type FIXED[SB2](3,0){nullable}, value -1.5e9':
        "Out of range: type FIXED[SB2](3,0){nullable}, value '…'",
      'Error parsing JSON: unknown keyword "a", pos 4': "Error parsing JSON: unknown keyword '…', pos '…'",
      'No\u001b[2J escape': 'No [2J escape',
    }
    const { send, errors } = await startProject(t, { rejectRow: (row) => row.reason })
    await send(...Object.keys(masked).map((reason) => ({ reason })))
    const { groups } = JSON.parse((await errors('--json')).stdout)
    assert.deepEqual(
      groups.map(({ reason }) => reason),
      Object.values(masked),
    )
  })

  test('says so when there is nothing, and leaves out what files and statements rejected', async (t) => {
    const { emulator, errors } = await startProject(t)
    await filesOf(emulator, TABLE).announce('a', '{}\n')
    await until(() => emulator.rejectedRows(TABLE).length === 1)
    assert.equal(assertExit(await errors(), 0).stdout, `${TABLE} has no rejected rows.\n`)
    assert.equal(assertExit(await errors('--rows'), 0).stdout, '')
  })
})

describe('--rows', () => {
  test('prints the rows oldest first with every digit, ready for send, and deletes nothing', async (t) => {
    const { emulator, send, errors, run } = await startProject(t)
    const lines = range(10).map((id) => `{"ID":1234567890123456789012${id},"AMOUNT":"1,5"}`)
    for (const line of lines) await send(line)
    const { stdout } = assertExit(await errors('--rows'), 0)
    assert.equal(stdout, `${lines.join('\n')}\n`)
    assertExit(await run(['send', '--table', TABLE], { input: stdout.replaceAll('1,5', '1.5') }), 0)
    assert.deepEqual(emulator.rows(TABLE)[9], { ID: '12345678901234567890129', AMOUNT: 1.5 })
    assert.equal((await errors('--rows')).stdout, stdout)
  })

  test('names the --since that gives only later rows', async (t) => {
    const { send, errors } = await startProject(t)
    await send({ ID: 'early' })
    const [, since] = /--since (\S+)/.exec((await errors('--rows')).stderr)
    await send({ ID: 'late' })
    assert.equal((await errors('--rows', '--since', since)).stdout, '{"ID":"late"}\n')
    assert.equal((await errors('--rows', '--since', '2h')).stdout, '{"ID":"early"}\n{"ID":"late"}\n')
    const report = JSON.parse((await errors('--json', '--since', '2999-01-01 01:00+01:00')).stdout)
    assert.deepEqual([report.since, report.rejectedRows], ['2999-01-01T00:00:00.000Z', 0])
  })

  test('prints a payload that is no row as a string, which send refuses by its line', async (t) => {
    const { emulator, errors, run, answerQuery } = await startProject(t)
    const rows = [
      ['{"ID":1,"ID":2}', 'json-invalid', 'false'],
      ['{\r\n  "ID": 3\n}\n', 'json', 'false'],
      ['/w==', 'binary-base64', 'false'],
      ['{"ID":4}', 'json', 'true'],
      ['[{"ID":5}]', 'json', null],
      [null, 'json', 'false'],
      ['{"ID":"[', 'json', 'true'],
      ['{"ID":8}', 'json', 'false'],
    ].map(([PAYLOAD, CONTENT_TYPE, IS_TRUNCATED]) => ({ REJECTED_AT: AT, PAYLOAD, CONTENT_TYPE, IS_TRUNCATED }))
    answerQuery({ body: resultOf(rows) })
    const { stdout, stderr } = assertExit(await errors('--rows'), 1)
    assert.deepEqual(
      stdout
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line)),
      [
        'json-invalid: {"ID":1,"ID":2}',
        { ID: 3 },
        'binary-base64: /w==',
        'truncated json: {"ID":4}',
        'json-invalid: [{"ID":5}]',
        'missing: ',
        'truncated json: {"ID":"[',
        { ID: 8 },
      ],
    )
    assert.match(stderr, /--since 2026-01-01T00:00:00\.124Z\nerror: 6 payloads .*line 1, 3, 4, 5, 6, 7/)
    const sent = assertExit(await run(['send', '--table', TABLE, '--json'], { input: stdout }), 1)
    assert.deepEqual(
      JSON.parse(sent.stdout).problems.map(({ line }) => line),
      [1, 3],
    )
    assert.deepEqual(emulator.rows(TABLE), [{ ID: 3 }, { ID: 8 }])
  })

  test('fetches no faster than its reader reads, and ends quietly when the reader leaves', async (t) => {
    const { emulator, send, cwd } = await startProject(t)
    for (const _ of range(10)) await send(...range(20).map((ID) => ({ ID, NOTE: 'x'.repeat(100_000) })))
    const { child, exited } = startCli([...ERRORS, '--rows'], { cwd })
    await once(child.stdout, 'data')
    child.stdout.destroy()
    const { code, stderr } = await exited
    assert.deepEqual([code, stderr], [0, ''])
    const fetched = emulator.requests.filter(({ query }) => query.partition).length
    assert.ok(fetched < 10, `${fetched} of 49 later partitions were fetched`)
  })

  test('fails, and names no --since, if a later partition cannot be read', async (t) => {
    const { emulator, send, errors } = await startProject(t)
    await send(...range(5).map(() => ({})))
    emulator.fault({ on: 'sql', when: ({ query }) => 'partition' in query, body: {} })
    const { stdout, stderr } = assertExit(await errors('--rows'), 1)
    assert.equal(stdout, '{}\n'.repeat(4))
    assert.match(stderr, /^error: The answer is not a result[^\n]*\n$/)
  })
})

test('a table with quotes in its name is read', async (t) => {
  const name = `"it's ""x"");--"`
  const { client, run } = await startProject(t, { tables: [{ name, columns: { A: 'INT' } }] })
  await sender(client, tablePath(name))({ A: 'a' })
  assert.equal((await run(['errors', '--table', `db.public.${name}`, '--rows'])).stdout, '{"A":"a"}\n')
})

test('the warehouse goes with the query, as Snowflake stores its name', async (t) => {
  const { properties, bodies } = await startRecordingSqlApi(t, [{ name: 'EVENTS' }])
  const { run } = projectWith(t, properties)
  for (const name of ['small', '"my wh"']) await run([...ERRORS, '--warehouse', name])
  assert.deepEqual(
    bodies.map(({ warehouse }) => warehouse),
    [undefined, 'SMALL', undefined, 'my wh'],
  )
})

test('each obstacle comes with its fix', async (t) => {
  const { emulator, errors, run, answerQuery } = await startProject(t)
  const grant = /GRANT SELECT ERROR TABLE ON TABLE DB\.PUBLIC\.\w+ TO ROLE EMULATOR_ROLE;/
  const missing = assertExit(await run(['errors', '--table', 'DB.PUBLIC.EVNETS']), 1)
  assert.match(missing.stderr, /EVNETS does not exist/)
  assert.match(missing.stderr, grant)

  for (const [code, args, fix] of [
    ['000606', [], /no default one\. Name one with --warehouse/],
    ['000606', ['--warehouse', 'typo', '--rows'], /warehouse TYPO does not exist/],
    ['003001', [], grant],
    ['002003', ['--rows'], grant],
    ['000630', [], /^error: The cause\. \(code 000630\)\n$/],
  ]) {
    answerQuery({ status: 422, body: { code, message: 'The cause.' } })
    const { stdout, stderr } = assertExit(await errors(...args), 1)
    assert.equal(stdout, '')
    assert.match(stderr, fix)
  }

  const sql = sqlApi(emulator).run
  await sql(`ALTER TABLE ${TABLE} SET ERROR_LOGGING = FALSE`)
  await sql(/error logging off.*\n +(.*)/.exec(assertExit(await errors(), 1).stderr)[1])
  assertExit(await errors(), 0)
})

test('wrong flags exit with 2', async (t) => {
  const { run } = projectWith(t, {})
  const badTimes = ['yesterday', '2', '2026-02-30', '2026-01-01T25:00'].map((time) => ['--since', time])
  for (const args of [...badTimes, ['--warehouse', 'a b'], ['--rows', '--json']]) {
    assert.match(assertExit(await run([...ERRORS, ...args]), 2).stderr, new RegExp(args[0]))
  }
})
