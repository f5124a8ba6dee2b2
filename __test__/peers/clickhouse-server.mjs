// A real ClickHouse on loopback, from scripts/peers/clickhouse.sh.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { freePort } from './free-port.mjs'

export const PREFIX = fileURLToPath(new URL('../../.peers/clickhouse/', import.meta.url))
const LIBRARY = `${PREFIX}node_modules/@chdb/lib-linux-${process.arch}-gnu/libchdb.so`
const LAUNCHER = fileURLToPath(new URL('clickhouse_server.py', import.meta.url))

/** Why ClickHouse cannot run here, as `{ reason, installable }`, or undefined if it can. */
export function clickHouseObstacle() {
  if (process.platform !== 'linux') return { reason: 'the ClickHouse peer needs Linux', installable: false }
  if (existsSync(`${PREFIX}installed`) && existsSync(LIBRARY)) return undefined
  return { reason: 'ClickHouse is not installed: run scripts/peers.sh', installable: true }
}

/** For a test's `skip` option. Throws if CI merely left out the install. */
export function reasonToSkip() {
  const obstacle = clickHouseObstacle()
  if (obstacle?.installable && process.env.CI === 'true') throw new Error(obstacle.reason)
  return obstacle?.reason ?? false
}

/** Starts an empty server with the database `db`. `kill` is SIGKILL, and `start` brings it back with its data. */
export async function startClickHouse(t) {
  const directory = mkdtempSync(join(tmpdir(), 'snowfeed-clickhouse-'))
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  let child
  let exited

  async function query(sql) {
    const response = await fetch(`${url}/?default_format=JSONEachRow`, { method: 'POST', body: sql })
    const text = await response.text()
    if (!response.ok || response.headers.has('x-clickhouse-exception-code')) throw new Error(`${text}\n${sql}`)
    return text
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
  }

  async function start() {
    child = spawn('python3', [LAUNCHER, LIBRARY, directory, port], { stdio: ['pipe', 'ignore', 'inherit'] })
    exited = once(child, 'exit')
    const deadline = performance.now() + 60_000
    while (!(await query('SELECT 1').catch(() => false))) {
      const hasEnded = child.exitCode !== null || child.signalCode !== null
      if (hasEnded || performance.now() > deadline) throw new Error('ClickHouse did not start.')
      await delay(20)
    }
  }

  function kill() {
    child.kill('SIGKILL')
    return exited
  }

  // Synchronous, so that it can also run as a process exits.
  t.after(() => {
    kill()
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 })
  })
  await start()
  await query('CREATE DATABASE db ENGINE = Atomic')
  return { url, query, kill, start }
}
