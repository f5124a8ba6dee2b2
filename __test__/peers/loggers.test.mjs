// `snowfeed/pino` under the real pino, and the docs' recipe for winston, each in a program of its own.
import assert from 'node:assert/strict'
import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { runScript } from '../support/child.mjs'
import { emulatedProject, runCli } from '../support/cli.mjs'
import { MISSING_TABLE } from '../support/connections.mjs'
import { startLink } from '../support/link.mjs'
import { copyPackageInto } from '../support/project.mjs'
import { MIB, outage, range, until } from '../support/setup.mjs'
import { snippetOf } from '../support/snippets.mjs'
import { isInstalled, PEERS } from './installed.mjs'

const TABLE = 'MY_DB.PUBLIC.LOGS'
const PASS_THROUGH = new URL('../support/programs/pass-through.mjs', import.meta.url).href
const PAGE = 'docs/logs.md'

const target = (options) => ({ target: 'snowfeed/pino', options: { table: TABLE, ...options } })
const loggerWith = (transport) =>
  `import pino from 'pino'\nconst logger = pino({ transport: ${JSON.stringify(transport)} })\n`
const logLines = (count, pad = 0) =>
  `for (let id = 0; id < ${count}; id++) logger.info({ id, pad: 'x'.repeat(${pad}) }, 'größe\\n😀')\n`
const droppedIn = (stderr) => Number(/dropped (\d+) log lines in all/.exec(stderr)?.[1] ?? 0)

function withProject(name, check) {
  test(name, async (t) => {
    if (!isInstalled(t, 'libraries')) return
    const { emulator, cwd, write } = await emulatedProject(t)
    copyPackageInto(cwd)
    for (const peer of ['pino', 'winston'])
      symlinkSync(join(PEERS, 'libraries/node_modules', peer), join(cwd, 'node_modules', peer))
    function start(code) {
      write('main.mjs', `process.chdir(${JSON.stringify(cwd)})\n${code}`)
      return runScript(t, join(cwd, 'main.mjs'), { env: { SNOWFLAKE_PROFILE: join(cwd, 'profile.json') } })
    }
    const ids = () => [...new Set(emulator.rows(TABLE).map(({ id }) => id))].sort((a, b) => a - b)
    await check({ t, emulator, cwd, ids, start, run: (code) => start(code).exited })
  })
}

describe('pino', { concurrency: 3 }, () => {
  const ENDINGS = {
    'by itself': ['', 0],
    'by process.exit() in its first turn': ['process.exit(3)', 3],
    'by process.exit() later': [
      `await new Promise((resolve) => logger.flush(resolve))\n${logLines(5001)}process.exit()`,
      0,
      5001,
    ],
    'by an uncaught error': ["throw new Error('Crash')", 1],
    'by a signal that it handles': [
      "process.on('SIGTERM', () => process.exit())\nprocess.kill(process.pid)\nsetInterval(() => {}, 1000)",
      0,
    ],
  }
  for (const [how, [ending, exitCode, count = 5000]] of Object.entries(ENDINGS)) {
    withProject(`a program that ends ${how} loses no line`, async ({ run, ids, emulator }) => {
      const { code, stderr } = await run(snippetOf(PAGE, "table: 'MY_DB") + logLines(5000) + ending)
      assert.deepEqual([code, ids()], [exitCode, range(count)], stderr)
      assert.doesNotMatch(stderr, /snowfeed:/)
      assert.equal(emulator.rows(TABLE)[0].msg, 'größe\n😀')
    })
  }

  withProject('a burst of many times the buffer is not dropped while Snowflake keeps up', async ({ run, ids }) => {
    const { code, stderr } = await run(
      `${loggerWith(target({ maxBufferedBytes: 2 * MIB }))}${logLines(20_000, 1000)}process.exit()`,
    )
    assert.deepEqual([code, stderr, ids().length], [0, '', 20_000])
  })

  withProject('as one of several targets it gets its level, and every line at exit', async ({ run, ids, cwd }) => {
    const targets = [
      { ...target(), level: 'warn' },
      { target: 'pino/file', options: { destination: join(cwd, 'all.log') } },
    ]
    const { code, stderr } = await run(`${loggerWith({ targets })}${logLines(10)}logger.warn({ id: 10 })`)
    assert.deepEqual([code, stderr, ids()], [0, '', [10]])
    assert.equal(readFileSync(join(cwd, 'all.log'), 'utf8').match(/\n/g).length, 11)
  })

  withProject(
    'flush waits for the lines, and the metrics of the main thread show them',
    async ({ start, ids, emulator }) => {
      emulator.fault({ status: 503, times: 2 })
      const report =
        "const { metricsText } = await import('snowfeed')\nlogger.flush(() => process.send(metricsText()))\nsetInterval(() => {}, 1000)"
      const metrics = await start(loggerWith(target()) + logLines(10) + report).nextMessage()
      assert.deepEqual(ids(), range(10))
      assert.match(metrics, /^snowfeed_rows_acknowledged_total\{client="pino".*\} 10$/m)
    },
  )

  const OTHER = { target: 'pino/file', options: { destination: '/dev/null' } }
  const PLACES = {
    alone: target,
    'beside another target': (options) => ({ targets: [target(options), OTHER] }),
    'at the end of a pipeline': (options) => ({
      targets: [{ pipeline: [{ target: PASS_THROUGH }, target(options)] }, OTHER],
    }),
  }
  for (const [name, transport] of Object.entries(PLACES)) {
    withProject(
      `in an outage that overflows the buffer, ${name}, the program ends and every dropped line is counted`,
      async ({ run, emulator }) => {
        outage(emulator)
        const { code, stderr } = await run(
          `${loggerWith(transport({ maxBufferedBytes: MIB }))}${logLines(20_000, 1000)}`,
        )
        assert.deepEqual([code, droppedIn(stderr)], [0, 20_000], stderr)
        assert.match(stderr, /dropping log lines. The buffer or the spool is full/)
        assert.ok(stderr.split('\n').length < 20 && !stderr.includes('xxx'), stderr)
      },
    )
  }

  withProject(
    'after an outage it takes lines again, and each line is either stored or counted',
    async ({ start, ids, emulator }) => {
      const endOutage = outage(emulator)
      const keepLogging = `let id = 0
      setInterval(() => { for (let left = 20; left > 0; left--) logger.info({ id: id++, pad: 'x'.repeat(1000) }) }, 10)
      process.on('message', () => process.send(id, () => process.exit()) && (logger.level = 'silent'))`
      const { child, exited, nextMessage } = start(loggerWith(target({ maxBufferedBytes: MIB })) + keepLogging)
      await new Promise((resolve) => child.stderr.on('data', (text) => /dropping/.test(text) && resolve()))
      endOutage()
      await until(() => ids().length > 2500)
      child.send('stop')
      const [logged, { code, stderr }] = [await nextMessage(), await exited]
      assert.ok(droppedIn(stderr) > 0)
      assert.deepEqual([code, ids().length + droppedIn(stderr), ids().at(-1)], [0, logged, logged - 1], stderr)
    },
  )

  withProject(
    'a link that is too slow does not hold up the exit for long, or break it',
    async ({ t, run, ids, emulator }) => {
      const link = await startLink(t, new URL(emulator.url).port, { bytesPerSecond: 200_000 })
      const options = {
        compression: 'none',
        maxBufferedBytes: MIB,
        properties: { ...emulator.properties, url: link.url },
      }
      const { code, stderr } = await run(`${loggerWith(target(options))}${logLines(30_000, 1000)}process.exit()`)
      assert.equal(code, 0, stderr)
      assert.ok(ids().length > 0 && droppedIn(stderr) > 0 && ids().length + droppedIn(stderr) >= 30_000, stderr)
    },
  )

  withProject('in an outage, many flushes wait only once between them', async ({ run, emulator }) => {
    outage(emulator)
    const flushes =
      'await Promise.all(Array.from({ length: 100 }, () => new Promise((resolve) => logger.flush(resolve))))'
    const { code, stderr } = await run(loggerWith(target()) + logLines(10) + flushes)
    assert.deepEqual([code, droppedIn(stderr)], [0, 10], stderr)
    assert.match(stderr, /did not acknowledge them in time/)
  })

  withProject(
    'a flush is not ended by lines that came after it, and with a spool it needs no Snowflake',
    async ({ start, ids, emulator, cwd }) => {
      const flushing = `logger.flush(() => process.send('flushed'))\nsetInterval(() => logger.info({ id: 1 }), 100)`
      emulator.fault({ delayMs: 1500, times: 1 })
      await start(loggerWith(target()) + logLines(1) + flushing).nextMessage()
      assert.ok(ids().includes(0))

      outage(emulator)
      const { child, nextMessage } = start(loggerWith(target({ spool: { dir: 'spool' } })) + logLines(1) + flushing)
      await nextMessage()
      child.kill('SIGKILL')
      assert.match((await runCli(['spool', 'export', join(cwd, 'spool')])).stdout, /"id":0/)
    },
  )

  withProject('a later flush waits again', async ({ start, ids, emulator }) => {
    const endOutage = outage(emulator)
    const flushTwice = `logger.flush(() => {
      process.send('asking')
      logger.info({ id: 10 })
      logger.flush(() => process.send('flushed'))
    })\nsetInterval(() => logger, 1000)`
    const { nextMessage } = start(loggerWith(target()) + logLines(10) + flushTwice)
    await nextMessage()
    endOutage()
    await nextMessage()
    assert.ok(ids().includes(10))
  })

  withProject('lines for a missing table are counted, and the cause is told once', async ({ run, emulator }) => {
    emulator.fault({ ...MISSING_TABLE, times: Infinity })
    const inTurns =
      'for (let id = 0; id < 20; id++) await new Promise((resolve) => logger.info({ id }) ?? logger.flush(resolve))'
    const { code, stderr } = await run(loggerWith(target()) + inTurns)
    assert.deepEqual([code, droppedIn(stderr), stderr.match(/SfApiNotFoundError/g).length], [0, 20, 1], stderr)
  })

  withProject(
    'with a spool and a declared table, an outage loses nothing, and a line that does not fit only itself',
    async ({ run, emulator }) => {
      const endOutage = outage(emulator)
      const logger = snippetOf(PAGE, 'log-spool')
      const first = await run(`${logger}${logLines(100)}logger.info({ level: 'hunter2' })\nprocess.exit()`)
      assert.deepEqual([first.code, droppedIn(first.stderr)], [0, 1], first.stderr)
      assert.match(first.stderr, /LEVEL does not fit INT.*They stay in/is)
      assert.doesNotMatch(first.stderr, /hunter2/)

      endOutage()
      assert.deepEqual(await run(logger), { code: 0, stdout: '', stderr: '' })
      const rows = emulator.rows(TABLE)
      assert.deepEqual([rows.length, rows[0].LEVEL], [100, 30])
      assert.match(rows[0].TIME, /^\d{4}-\d\d-\d\dT.*Z$/)
    },
  )

  withProject('a wrong option fails at the start, and is named', async ({ run }) => {
    for (const [options, message] of [
      [{ table: null }, /needs the option table/],
      [{ table: 'LOGS' }, /dbName/],
      [{ lingerMs: -1 }, /lingerMs/],
    ]) {
      const { code, stderr } = await run(loggerWith(target(options)))
      assert.equal(code, 1)
      assert.match(stderr, message)
    }
  })
})

describe('winston', () => {
  const recipe = (options) =>
    `import { connect } from 'snowfeed'\nconst snowflake = connect(${JSON.stringify(options)})\n${snippetOf(PAGE, 'winston')}`
  const logRecords = (count) =>
    `for (let id = 0; id < ${count}; id++) logger.info('event', { id, pad: 'x'.repeat(200) })\n`

  withProject('its records land', async ({ run, ids, emulator }) => {
    const { code, stderr } = await run(`${recipe({})}${logRecords(20_000)}await closeLogger()\nawait snowflake.close()`)
    assert.deepEqual([code, stderr, ids()], [0, '', range(20_000)])
    assert.deepEqual(Object.keys(emulator.rows(TABLE)[0]).sort(), ['id', 'level', 'message', 'pad', 'timestamp'])
  })

  withProject('an outage queues only so many, and the rest are counted', async ({ start, ids, emulator }) => {
    const endOutage = outage(emulator)
    const { nextMessage, exited } = start(
      `${recipe({ maxBufferedBytes: MIB })}${logRecords(30_000)}setImmediate(() => process.send(skippedRecords))\nawait closeLogger()`,
    )
    const dropped = await nextMessage()
    endOutage()
    assert.equal((await exited).code, 0)
    assert.ok(dropped > 10_000)
    assert.equal(ids().length + dropped, 30_000)
  })

  withProject('an error keeps its text, and a failed stream does not break the shutdown', async ({ run, emulator }) => {
    const program = `${recipe({})}logger.error(new Error('Boom'))\nawait closeLogger()\nawait snowflake.close()`
    await run(program)
    assert.match(emulator.rows(TABLE)[0].stack, /Boom/)
    emulator.fault({ ...MISSING_TABLE, times: Infinity })
    const { code, stderr } = await run(program)
    assert.equal(code, 0, stderr)
    assert.match(stderr, /Logging to Snowflake has stopped/)
  })
})
