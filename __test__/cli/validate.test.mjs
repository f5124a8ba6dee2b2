import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ADMIN, assertExit, kitProject, TABLE } from '../emulator/kit.mjs'

async function problems(run, ...flags) {
  const { ok, checks } = JSON.parse(assertExit(await run(['validate', ...ADMIN, '--json', ...flags]), 1).stdout)
  assert.equal(ok, false)
  return checks.filter(({ status }) => status !== 'ok')
}

test('a deployed kit passes, with grants read from every partition, and the probe row lands', async (t) => {
  const { run, deploy, emulator, manifest } = await kitProject(t)
  await deploy()
  const { stdout } = assertExit(await run(['validate', ...ADMIN]), 0)
  assert.match(stdout, new RegExp(`${manifest.objects.length + manifest.grants.length + 1} checks passed`))
  assert.deepEqual(emulator.rows(TABLE), [manifest.probeRow])
  assert.ok(emulator.requests.some(({ query }) => query.partition === '2'))
})

test('before a deploy everything is missing, and no probe row is sent', async (t) => {
  const { run, emulator, manifest } = await kitProject(t)
  const statuses = (await problems(run)).map(({ status }) => status)
  assert.deepEqual(statuses, [...[...manifest.objects, ...manifest.grants].map(() => 'missing'), 'skipped'])
  assert.deepEqual(emulator.rows(TABLE), [])
})

test('each missing object and grant is reported, whatever look-alikes exist, and deploy repairs them', async (t) => {
  const { run, deploy, sql } = await kitProject(t)
  await deploy()
  await sql('DROP USER DB_EVENTS_USER', 'CREATE USER DBXEVENTSXUSER', 'CREATE USER "db_events_user"')
  await sql(`REVOKE INSERT ON TABLE ${TABLE} FROM ROLE DB_EVENTS_PRODUCER`)
  await sql(`GRANT INSERT ON TABLE ${TABLE} TO ROLE DB_EVENTS_ANALYST`)
  assert.deepEqual(await problems(run), [
    { type: 'object', subject: 'USER DB_EVENTS_USER', status: 'missing' },
    { type: 'grant', subject: `INSERT ON TABLE ${TABLE} TO ROLE DB_EVENTS_PRODUCER`, status: 'missing' },
  ])
  await deploy()
  assertExit(await run(['validate', ...ADMIN]), 0)
})

test("the probe row is sent with the producer's profile, and a refusal fails the check", async (t) => {
  const { run, deploy, write, emulator } = await kitProject(t)
  await deploy()
  write('other.json', JSON.stringify({ ...emulator.properties, user: 'NOBODY' }))
  const [wrongUser] = await problems(run, '--producer-profile', 'other.json')
  assert.deepEqual([wrongUser.type, wrongUser.status], ['probe', 'failed'])
  assert.match(wrongUser.detail, /NOBODY/)

  emulator.fault({ status: 400, body: { code: 'INVALID_REQUEST', message: 'No.' } })
  assert.equal((await problems(run))[0].status, 'failed')
  assert.deepEqual(emulator.rows(TABLE), [])
})

test('an error other than "does not exist" is not reported as a missing object', async (t) => {
  const { run, emulator } = await kitProject(t)
  emulator.fault({ on: 'sql', status: 422, body: { code: '003001', message: 'Insufficient privileges' } })
  const { stdout, stderr } = assertExit(await run(['validate', ...ADMIN]), 1)
  assert.equal(stdout, '')
  assert.match(stderr, /Insufficient privileges/)
})
