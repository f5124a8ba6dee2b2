import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { emulatedProject } from '../support/cli.mjs'
import { sqlApi } from './sql.mjs'

export const TABLE = 'DB.STREAMING.EVENTS'
export const ADMIN = ['--profile', 'admin.json']

export function assertExit(result, code) {
  assert.equal(result.code, code, result.stdout + result.stderr)
  return result
}

/** A folder as `init` leaves it, with profiles for an emulator. `sql` reaches that emulator without the command. */
export async function kitProject(t, { table = TABLE } = {}) {
  const project = await emulatedProject(t)
  const { emulator, run, write, cwd } = project
  const init = async (...args) => assertExit(await run(['init', '--template', 'sensors', '--force', ...args]), 0)
  await init('--table', table)
  write('profile.json', JSON.stringify(emulator.properties))
  write('admin.json', JSON.stringify({ ...emulator.properties, role: 'ACCOUNTADMIN' }))
  const read = (name) => readFileSync(join(cwd, name), 'utf8')
  const sql = sqlApi(emulator).run
  return {
    ...project,
    init,
    read,
    sql,
    manifest: JSON.parse(read('sql/kit.json')),
    deploy: async (...args) => assertExit(await run(['deploy', ...ADMIN, ...args]), 0),
    /** The names that `SHOW <what>` lists. */
    names: async (what) => (await sql(`SHOW ${what}`)).map((row) => row.name),
  }
}
