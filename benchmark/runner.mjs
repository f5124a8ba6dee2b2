import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { median } from './statistics.mjs'

const TRIAL = fileURLToPath(new URL('trial.mjs', import.meta.url))
const TRIAL_TIMEOUT_MS = 600_000
const QUICK = { seconds: 0.15, warmUpSeconds: 0.05, poolBytes: 500_000, samples: 3 }

function summarise(runs) {
  const medians = Object.keys(runs[0]).map((figure) => [figure, median(runs.map((run) => run[figure]))])
  return { ...Object.fromEntries(medians), runs }
}

/** Runs trials on one Node binary, each in a fresh process. */
export function createRunner({ node, runs: defaultRuns, quick }) {
  const run = (args) =>
    execFileSync(node, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], timeout: TRIAL_TIMEOUT_MS })

  function runTrial({ trial, ...options }) {
    const settings = Object.entries({ ...(quick && QUICK), ...options }).map(([key, value]) => `${key}=${value}`)
    return JSON.parse(run([TRIAL, trial, ...settings]))
  }

  /** Takes `{ name: { trial, ...options } }`, interleaves the runs, and gives each name its medians and `runs`. */
  function compare(entries, runs = defaultRuns) {
    const results = Object.entries(entries).map(([name, entry]) => ({ name, entry, figures: [] }))
    for (let round = 0; round < runs; round++) {
      for (const { entry, figures } of results) figures.push(runTrial(entry))
    }
    return Object.fromEntries(results.map(({ name, figures }) => [name, summarise(figures)]))
  }

  /** For short trials, whose ratios three runs on shared cores leave in doubt. */
  const compareClosely = (entries) => compare(entries, quick ? defaultRuns : 2 * defaultRuns + 1)

  return { title: `Node ${run(['--version']).trim().slice(1)}`, quick, compare, compareClosely }
}
