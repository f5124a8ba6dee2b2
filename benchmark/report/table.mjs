// The results table in a Markdown page. Cells that were not measured again stay as they are.
import { availableParallelism, cpus, totalmem, type } from 'node:os'
import { verdict } from './format.mjs'

const SECTION = /(?<=<!-- results -->).*(?=<!-- \/results -->)/s

const cellsOf = (line) =>
  line
    .slice(1, -1)
    .split('|')
    .map((cell) => cell.trim())
const lineOf = (cells) => `| ${cells.join(' | ')} |`
const majorVersion = (title) => title.split('.')[0]

export function hardware() {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`
  return `Hardware: ${availableParallelism()} cores of ${cpus()[0].model.trim()}, ${memory}, ${type()} ${process.arch}.`
}

export const hasResultsSection = (page) => SECTION.test(page)

/** `columns` is `[{ title, results }]`. A column replaces that of the same major version of Node. */
export function withResults(page, columns) {
  const lines = page
    .match(SECTION)[0]
    .split('\n')
    .filter((line) => line.startsWith('|'))
  const [header = ['Measure', 'Target'], , ...rows] = lines.map(cellsOf)
  for (const { title, results } of columns) {
    const known = header.map(majorVersion).indexOf(majorVersion(title))
    const column = known < 0 ? header.length : known
    header[column] = title
    let index = rows.length - 1
    for (const result of results) {
      const found = rows.findIndex(([label]) => label === result.label)
      // A new line goes after the one that was measured before it.
      index = found < 0 ? index + 1 : found
      if (found < 0) rows.splice(index, 0, [result.label])
      const row = rows[index]
      row[1] = result.target ?? ''
      row[column] = verdict(result).replace(/[|\s]+/g, ' ')
    }
  }
  const table = [header, header.map(() => '---'), ...rows.map((row) => header.map((_, column) => row[column] ?? ''))]
  return page.replace(SECTION, () => `\n\n${table.map(lineOf).join('\n')}\n\n${hardware()}\n\n`)
}
