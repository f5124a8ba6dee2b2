import assert from 'node:assert/strict'
import { seededRandom } from '../../examples/sensors/readings.mjs'
import { emulatedProject, startCli } from '../support/cli.mjs'
import { range, until } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

export const SEND = ['send', '--table', 'DB.PUBLIC.EVENTS']

export const idsOf = (emulator) =>
  emulator
    .rows('EVENTS')
    .map((row) => Number(row.id))
    .sort((a, b) => a - b)

/** Sends each content as a file of its own, in one run. It gives the report, and the rows as sorted text. */
export async function sendFiles(t, contents, { flags = [], extension = '' } = {}) {
  const { emulator, run, write } = await emulatedProject(t)
  const files = contents.map((_, index) => `file${index}${extension}`)
  for (const [index, file] of files.entries()) write(file, contents[index])
  const { code, stdout, stderr } = await run([...SEND, '--json', ...flags, ...files])
  const report = JSON.parse(stdout || assert.fail(stderr))
  assert.equal(code, report.problems.length > 0 ? 1 : 0)
  return { ...report, stderr, rows: emulator.rows('EVENTS', { raw: true }).sort() }
}

export const sortedJson = (rows) => rows.map((row) => JSON.stringify(row)).sort()

/** Node 20 has no zstd, so this frame has one block that is stored as it is. */
export function zstdFrame(text) {
  const bytes = Buffer.from(text)
  const header = Buffer.from('28b52ffd0058000000', 'hex')
  header.writeUIntLE((bytes.length << 3) | 1, 6, 3)
  return Buffer.concat([header, bytes])
}

export const KILLS = sized(6, 20)
/** With a pad of 200 bytes, these rows take a request or more for each kill. */
export const ROWS_TO_KILL = KILLS * 20_000

/**
 * Kills `send --exactly-once` again and again, and then lets it finish. `write(path)` makes the file, whose rows
 * have the ids up to `ROWS_TO_KILL`.
 */
export async function assertSurvivesKills(t, write) {
  const { emulator, cwd, run } = await emulatedProject(t, { commitDelayMs: 60 })
  await write(`${cwd}/rows`)
  const args = [...SEND, '--exactly-once', '--json', 'rows']
  const random = seededRandom(Number(process.env.SEED ?? 1))
  const appends = () => emulator.requests.filter(({ kind }) => kind === 'append').length
  for (let kill = 0; kill < KILLS; kill++) {
    const moment = Math.floor(random() * 4)
    const seen = [emulator.requests.length, appends()]
    // The request is stored and its answer withheld, or its rows are lost in a failover, or all goes well.
    const fault = [undefined, { hang: true, stage: 'after' }, { loseUncommitted: true }, undefined][moment]
    const heal = fault ? emulator.fault(fault) : () => {}
    const { child, exited } = startCli(args, { cwd })
    await until(() => (moment === 0 ? emulator.requests.length > seen[0] + 2 : appends() > seen[1]))
    setTimeout(() => child.kill('SIGKILL'), random() * 90)
    assert.equal((await exited).code, 'SIGKILL')
    heal()
  }
  const { code, stdout, stderr } = await run(args)
  assert.equal(code, 0, stderr)
  const [{ earlierRows, sentRows }] = JSON.parse(stdout).files
  assert.ok(earlierRows > 0 && sentRows > 0, 'The kills did not fall within the load')
  assert.deepEqual(idsOf(emulator), range(ROWS_TO_KILL))
}
