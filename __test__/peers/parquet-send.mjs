import assert from 'node:assert/strict'
import { join } from 'node:path'
import { emulatedProject } from '../support/cli.mjs'

/**
 * Gives a function that lets `write(path)` make a file, sends it, and resolves to the problems and the new rows.
 * The rows are sorted, because requests may overtake each other.
 */
export async function startSending(t) {
  const { emulator, run, cwd } = await emulatedProject(t)
  return async (write) => {
    await write(join(cwd, 'file.parquet'))
    const before = emulator.rows('EVENTS', { raw: true }).length
    const { code, stdout } = await run(['send', '--table', 'DB.PUBLIC.EVENTS', '--json', 'file.parquet'])
    const { problems } = JSON.parse(stdout)
    assert.equal(code, problems.length > 0 ? 1 : 0)
    return { problems, rows: emulator.rows('EVENTS', { raw: true }).slice(before).sort() }
  }
}

/** What sending gives when exactly these lines arrive. */
export const delivered = (lines) => ({ problems: [], rows: lines.toSorted() })
