import assert from 'node:assert/strict'
import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { emulatedProject } from '../support/cli.mjs'
import { copyKit } from '../support/kit-copies.mjs'
import { moduleOf } from '../support/kit-tables.mjs'
import { sqlApi } from './sql.mjs'

export const TABLE = 'DB.STREAMING.EVENTS'
export const ADMIN = ['--profile', 'admin.json']

const RELEASED_KIT = JSON.parse(readFileSync(new URL('../fixtures/kit-1.json', import.meta.url), 'utf8'))

export function assertExit(result, code) {
  assert.equal(result.code, code, result.stdout + result.stderr)
  return result
}

/** A folder with profiles for an emulator, once `setUp` has put a kit in it. `sql` reaches that emulator directly. */
async function projectAfter(t, setUp) {
  const project = await emulatedProject(t)
  const { emulator, run, write, cwd } = project
  const read = (name) => readFileSync(join(cwd, name), 'utf8')
  const sql = sqlApi(emulator).run
  const init = async (...args) => assertExit(await run(['init', ...args]), 0)
  const command =
    (name, ...always) =>
    async (...args) =>
      assertExit(await run([name, ...ADMIN, ...always, ...args]), 0)
  const helpers = {
    ...project,
    read,
    sql,
    init,
    deploy: command('deploy'),
    validate: command('validate'),
    teardown: command('teardown', '--yes'),
    /** Writes the module for these tables, and makes the kit from it. */
    declare(tables, ...args) {
      write('tables.ts', moduleOf(tables))
      return init('--tables', 'tables.ts', ...args)
    },
    /** The names that `SHOW <what>` lists. */
    names: async (what) => (await sql(`SHOW ${what}`)).map((row) => row.name),
    /** The checks of `validate` that are not ok. It must end with this code. */
    async problems(code, ...flags) {
      const { ok, checks } = JSON.parse(assertExit(await run(['validate', ...ADMIN, '--json', ...flags]), code).stdout)
      assert.equal(ok, code === 0)
      return checks.filter(({ status }) => status !== 'ok')
    },
  }
  await setUp(helpers)
  write('profile.json', JSON.stringify(emulator.properties))
  // With a key, the emulator would verify a signature for each of the hundreds of statements in a command.
  write('admin.json', JSON.stringify({ ...emulator.properties, role: 'ACCOUNTADMIN', authorization_type: 'PAT' }))
  return { ...helpers, manifest: JSON.parse(read('sql/kit.json')) }
}

export const kitProject = (t, { table = TABLE, args = [] } = {}) =>
  projectAfter(t, ({ cwd }) => copyKit(cwd, ['--template', 'sensors', '--table', table, ...args]))

export const tablesProject = (t, tables, ...args) =>
  projectAfter(t, ({ cwd }) => copyKit(cwd, ['--tables', 'tables.ts', ...args], { 'tables.ts': moduleOf(tables) }))

/** What `init --template sensors --files` wrote for `TABLE` in format 1, without the key files. */
export function writeReleasedKit({ cwd, write }, dir = '.', edit = (text) => text) {
  mkdirSync(join(cwd, dir, 'sql'), { recursive: true })
  for (const [name, text] of Object.entries(RELEASED_KIT)) write(join(dir, name), edit(text))
}

export const releasedProject = (t) => projectAfter(t, writeReleasedKit)

const SYSTEM_ROLES = ['ACCOUNTADMIN', 'SECURITYADMIN', 'USERADMIN', 'SYSADMIN', 'PUBLIC']

export async function assertEmptyAccount({ names }) {
  for (const kind of ['DATABASES', 'WAREHOUSES', 'USERS', 'INTEGRATIONS']) assert.deepEqual(await names(kind), [])
  assert.deepEqual((await names('ROLES')).sort(), SYSTEM_ROLES.toSorted())
}
