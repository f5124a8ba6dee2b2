// zstd level 1 alone on the same rows. Node 20 has no zstd, so floor.rs runs the library that the addon is built with.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { buildPool } from '../shapes.mjs'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))

export default function floor(options) {
  const { shape = 'sensor', seconds = 1 } = options
  const { rows, rowBytes } = buildPool(shape, options)
  const input = rows.map((row) => `${JSON.stringify(row)}\n`).join('')
  const args = ['run', '--quiet', '--release', '--locked', '--example', 'floor', '--', String(seconds)]
  const bytesPerSecond = Number(execFileSync('cargo', args, { cwd: ROOT, input }))
  return { cpuUsPerRow: (1e6 * rowBytes) / bytesPerSecond }
}
