// Measures snowfeed beside its rivals on loopback, and prints each result with its target.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { MEASURES } from './measures/index.mjs'
import { drawChart } from './report/chart.mjs'
import { verdict } from './report/format.mjs'
import { hardware, hasResultsSection, withResults } from './report/table.mjs'
import { createRunner } from './runner.mjs'

const PAGE = new URL('../docs/performance.md', import.meta.url)
const CHART = new URL('../docs/performance.svg', import.meta.url)
const USAGE = `Usage: node benchmark/main.mjs [options]
  --only a,b   Some of: ${Object.keys(MEASURES).join(', ')}
  --runs N     Runs behind each median. Default: 3.
  --quick      One tiny run, to check the harness. Its figures mean nothing.
  --node PATH  Also measure on this Node. May be repeated.
  --write      Update docs/performance.md, and the chart unless --only is given.`

function refuse(reason) {
  console.error(`${reason}\n\n${USAGE}`)
  process.exit(2)
}

function readFlags() {
  const [string, boolean] = [{ type: 'string' }, { type: 'boolean' }]
  const options = { only: string, runs: string, quick: boolean, node: { ...string, multiple: true }, write: boolean }
  try {
    return parseArgs({ options }).values
  } catch (error) {
    refuse(error.message)
  }
}

function measureOn(runner, names) {
  console.log(`\n${runner.title}`)
  const results = []
  for (const name of names) {
    for (const result of MEASURES[name](runner)) {
      console.log(`${result.label}${result.target ? ` (target: ${result.target})` : ''}\n    ${verdict(result)}`)
      results.push(result)
    }
  }
  return { title: runner.title, results }
}

function writeDocs(columns) {
  writeFileSync(PAGE, withResults(readFileSync(PAGE, 'utf8'), columns))
  if (!only) writeFileSync(CHART, drawChart(columns))
}

const { only, quick, write, node: otherNodes = [], runs = quick ? 1 : 3 } = readFlags()
const names = only ? [...new Set(only.split(','))] : Object.keys(MEASURES)
for (const name of names) if (!Object.hasOwn(MEASURES, name)) refuse(`There is no measure "${name}".`)
if (!/^[1-9]\d*$/.test(runs)) refuse('--runs must be a whole number above 0.')
if (write && quick) refuse('The figures of --quick are not fit to be written.')
if (write && !(existsSync(PAGE) && hasResultsSection(readFileSync(PAGE, 'utf8')))) {
  refuse('docs/performance.md needs the markers <!-- results --> and <!-- /results -->.')
}

console.log(hardware())
const runners = [process.execPath, ...otherNodes].map((node) => createRunner({ node, runs: Number(runs), quick }))
const columns = runners.map((runner) => measureOn(runner, names))
if (write) writeDocs(columns)
