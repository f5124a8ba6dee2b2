// Runs Snowflake's SDK where it can reach nothing but this project's server. The SDK links the AWS SDK and uploads
// large batches to cloud storage, so it only ever starts in a network namespace that has nothing but loopback.
//
// Outside the namespace: `requirePythonSdk` or `pythonSdkObstacle`, then `runIsolated(script)`.
// Inside that script: start the server, then `runPythonSdk`, and print the result as JSON.
import { execFile, spawnSync } from 'node:child_process'
import { existsSync, readlinkSync } from 'node:fs'
import { networkInterfaces } from 'node:os'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

const VENV = fileURLToPath(new URL('../../.peers/python/', import.meta.url))
const TOOLS = fileURLToPath(new URL('../../.peers/bin', import.meta.url))
const PYTHON = `${VENV}bin/python`
const OUTER_NAMESPACE = 'SNOWFEED_OUTER_NETWORK_NAMESPACE'

const UNSHARE_ARGS = [
  ...(process.getuid?.() === 0 ? [] : ['--map-root-user']),
  ...['-n', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'],
]

const currentNamespace = () => readlinkSync('/proc/self/ns/net')

// Nothing else is inherited: no proxy settings and no cloud credentials. `ip` is often outside a user's PATH.
const bareEnvironment = () => ({ PATH: `${process.env.PATH}:/usr/sbin:/sbin:${TOOLS}` })

async function run(command, args, { input, env, timeoutMs }) {
  const options = { env: { ...bareEnvironment(), ...env }, timeout: timeoutMs, killSignal: 'SIGKILL' }
  const running = promisify(execFile)(command, args, { ...options, maxBuffer: 2 ** 28 })
  // A child that dies before reading its input is reported by its exit, which says more than EPIPE.
  running.child.stdin.on('error', () => {}).end(input)
  const { stdout } = await running
  // The SDK may log to stdout, so the result is the last line.
  return JSON.parse(stdout.trimEnd().split('\n').at(-1))
}

/** Why the SDK cannot run here, as `{ reason, installable }`, or undefined if it can. */
export function pythonSdkObstacle() {
  if (process.platform !== 'linux') return { reason: 'network namespaces need Linux', installable: false }
  const probe = spawnSync('unshare', [...UNSHARE_ARGS, 'true'], { encoding: 'utf8', env: bareEnvironment() })
  if (probe.status !== 0) {
    const cause = probe.error?.message ?? probe.stderr.trim()
    return { reason: `cannot make a loopback-only network namespace: ${cause}`, installable: false }
  }
  if (!existsSync(`${VENV}installed`) || !existsSync(PYTHON)) {
    return { reason: "Snowflake's Python SDK is not installed: run scripts/peers.sh", installable: true }
  }
  return undefined
}

/** Runs `promtool check metrics` on `text`. Without promtool, skips the test as `requirePythonSdk` does. */
export function checkWithPromtool(t, text) {
  const result = spawnSync('promtool', ['check', 'metrics'], { input: text, encoding: 'utf8', env: bareEnvironment() })
  if (result.error?.code !== 'ENOENT') return { status: result.status, output: result.stdout + result.stderr }
  const reason = 'promtool is not installed: run scripts/peers.sh'
  if (process.platform === 'linux' && process.env.CI === 'true') throw new Error(reason)
  t.skip(reason)
  return undefined
}

/** Returns true if the SDK can run. Otherwise skips the test, or fails it if CI merely left out the install. */
export function requirePythonSdk(t) {
  const obstacle = pythonSdkObstacle()
  if (!obstacle) return true
  if (obstacle.installable && process.env.CI === 'true') throw new Error(obstacle.reason)
  t.skip(obstacle.reason)
  return false
}

/**
 * Runs a Node script (a file URL) in a new loopback-only namespace, with `input` as JSON on its stdin.
 * Resolves to the JSON on its last line of output. Keep `timeoutMs` above that of `runPythonSdk`, which ends the SDK.
 */
export function runIsolated(script, input, { timeoutMs = 180_000 } = {}) {
  const args = [...UNSHARE_ARGS, process.execPath, fileURLToPath(script)]
  const env = { [OUTER_NAMESPACE]: currentNamespace() }
  return run('unshare', args, { input: JSON.stringify(input), env, timeoutMs })
}

export function isIsolated() {
  const outer = process.env[OUTER_NAMESPACE]
  const addresses = Object.values(networkInterfaces()).flat()
  return outer !== undefined && outer !== currentNamespace() && addresses.every((address) => address.internal)
}

/** Like `runIsolated` for a Python script that uses the SDK, trusting `caFile`. Call it from an isolated script. */
export async function runPythonSdk(script, input, { caFile, timeoutMs = 120_000 }) {
  if (!isIsolated()) throw new Error("Snowflake's SDK may run only inside runIsolated().")
  const env = { SSL_CERT_FILE: caFile, SS_LOG_LEVEL: 'warn', AWS_EC2_METADATA_DISABLED: 'true' }
  return run(PYTHON, [fileURLToPath(script)], { input: JSON.stringify(input), env, timeoutMs })
}
