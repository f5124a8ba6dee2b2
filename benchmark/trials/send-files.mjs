// Writes sensor rows into a file of about the given size, for the trials of `snowfeed send`.
import { appendFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { writeParquet } from '../../__test__/peers/parquet-files.mjs'
import { buildPool } from '../shapes.mjs'

/** The rows repeat, at a distance far beyond a compressor's window or a Parquet row group. */
const MOST_POOL_BYTES = 100e6

const field = (value) => (typeof value === 'object' ? `"${JSON.stringify(value).replaceAll('"', '""')}"` : value)
const linesOf = (rows, write) => rows.map((row) => `${write(row)}\n`)

function writeLines(path, header, lines, bytes) {
  const text = Buffer.from(lines.join(''))
  const rest = lines.slice(0, Math.floor((lines.length * (bytes % text.length)) / text.length))
  const copies = Math.floor(bytes / text.length)
  writeFileSync(path, header + rest.join(''))
  for (let copy = 0; copy < copies; copy++) appendFileSync(path, text)
  return copies * lines.length + rest.length
}

async function writeAsParquet(path, rows, bytes) {
  const json = `${path}.ndjson`
  writeFileSync(json, linesOf(rows, JSON.stringify).join(''))
  const select = `SELECT * FROM read_json('${json.replaceAll("'", "''")}')`
  await writeParquet(path, select)
  const copies = Math.max(1, Math.round(bytes / statSync(path).size))
  await writeParquet(path, Array(copies).fill(select).join(' UNION ALL '))
  rmSync(json)
  return copies * rows.length
}

export default async function sendFiles({ path, format, bytes }) {
  const { rows } = buildPool('sensor', { poolBytes: Math.min(bytes, MOST_POOL_BYTES) })
  if (format === 'parquet') return { rows: await writeAsParquet(path, rows, bytes) }
  if (format === 'ndjson') return { rows: writeLines(path, '', linesOf(rows, JSON.stringify), bytes) }
  const lines = linesOf(rows, (row) => Object.values(row).map(field).join())
  return { rows: writeLines(path, `${Object.keys(rows[0])}\n`, lines, bytes) }
}
