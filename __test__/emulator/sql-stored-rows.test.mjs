import assert from 'node:assert/strict'
import { test } from 'node:test'
import { sqlApi } from './sql.mjs'
import { startTable } from './table.mjs'

const TABLE = 'DB.PUBLIC.EVENTS'

async function startWithRow(t) {
  const { emulator, send } = await startTable(t, {
    ID: 'INT',
    NOTE: 'VARCHAR',
    SERIAL: 'INT AUTOINCREMENT',
    GAP: 'INT',
  })
  await send({ ID: 1, NOTE: 'old' })
  const { run, post } = sqlApi(emulator)
  return { send, run, alter: async (change) => (await post(`ALTER TABLE ${TABLE} ${change}`)).status }
}

test('a column that is dropped and added again has lost its values', async (t) => {
  const { send, run, alter } = await startWithRow(t)
  await alter('DROP COLUMN NOTE')
  await alter('ADD COLUMN NOTE INT')
  await send({ ID: 2, NOTE: 5 })
  assert.deepEqual(await run(`SELECT NOTE FROM ${TABLE}`), [{ NOTE: null }, { NOTE: '5' }])
})

test('rows from before a column have its default', async (t) => {
  const { send, run, alter } = await startWithRow(t)
  await alter('ADD COLUMN SIZE INT DEFAULT 5')
  await send({ ID: 2, SIZE: null })
  assert.deepEqual(await run(`SELECT SIZE FROM ${TABLE}`), [{ SIZE: '5' }, { SIZE: null }])
})

test('a column that holds a null cannot become NOT NULL', async (t) => {
  const { alter } = await startWithRow(t)
  assert.equal(await alter('ALTER COLUMN GAP SET NOT NULL'), 422)
  assert.equal(await alter('ALTER COLUMN NOTE SET NOT NULL, COLUMN SERIAL SET NOT NULL'), 200)
})

test('a missing column can be dropped only with IF EXISTS', async (t) => {
  const { alter } = await startWithRow(t)
  assert.deepEqual([await alter('DROP COLUMN NONE'), await alter('DROP COLUMN IF EXISTS NONE')], [422, 200])
})
