import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { variables } from '../support/configuration.mjs'
import { emulate, numbered, outage, temporaryDirectory } from '../support/setup.mjs'

function asProfile(t, properties) {
  const SNOWFLAKE_PROFILE = join(temporaryDirectory(t), 'profile.json')
  writeFileSync(SNOWFLAKE_PROFILE, JSON.stringify(properties))
  return { SNOWFLAKE_PROFILE }
}

const asVariables = (_, { url, account, user, private_key }) => variables({ url, account, user, private_key })

async function startInstance(t, configure = asProfile) {
  const emulator = await emulate(t)
  const env = {
    ...configure(t, emulator.properties),
    SNOWFLAKE_DATABASE: 'D',
    SNOWFLAKE_SCHEMA: 'S',
    SNOWFLAKE_TABLE: 'T',
  }
  const { child, nextMessage } = runProgram(t, 'lambda-runtime.mjs', {}, { env })
  function invoke(rows, remainingMs = 30_000) {
    child.send({ event: { rows }, remainingMs })
    return nextMessage()
  }
  return { emulator, invoke, stored: () => emulator.rows('D.S.T') }
}

describe('the Lambda example', { concurrency: true, timeout: 60_000 }, () => {
  test('returns once its rows are stored, and signs in once for all invocations', async (t) => {
    const { emulator, invoke, stored } = await startInstance(t)
    for (const round of [1, 2, 3]) {
      assert.deepEqual(await invoke(numbered(5)), { stored: 5 })
      assert.equal(stored().length, 5 * round)
    }
    assert.deepEqual(await invoke([]), { stored: 0 })
    assert.deepEqual(await invoke(undefined), { error: 'InvalidArgument' })
    assert.equal(emulator.requests.filter((request) => request.kind === 'token').length, 1)
  })

  test('signs in with variables alone', async (t) => {
    const { invoke, stored } = await startInstance(t, asVariables)
    assert.deepEqual([await invoke([{ id: 0 }]), stored()], [{ stored: 1 }, [{ id: 0 }]])
  })

  test('recovers from a refused sign-in', async (t) => {
    const { emulator, invoke, stored } = await startInstance(t)
    const end = emulator.fault({ on: 'all', status: 401, times: Infinity })
    assert.match((await invoke([{ id: 0 }])).error, /Auth/)
    end()
    assert.deepEqual([await invoke([{ id: 1 }]), stored()], [{ stored: 1 }, [{ id: 1 }]])
  })

  test('fails before its time is up, and works in the next invocation', async (t) => {
    const { emulator, invoke } = await startInstance(t)
    const end = outage(emulator)
    assert.match((await invoke([{ id: 0 }], 700)).error, /Out of time/)
    end()
    assert.deepEqual(await invoke([{ id: 1 }]), { stored: 1 })
  })
})
