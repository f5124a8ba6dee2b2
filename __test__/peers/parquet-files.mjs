// Writes Parquet files with programs that share no code with snowfeed's reader.
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { loadPeer, PEERS } from './installed.mjs'

/** Writes a query's rows with DuckDB. `copyOptions` is SQL, such as `COMPRESSION zstd, ROW_GROUP_SIZE 2048`. */
export async function writeParquet(path, selectSql, copyOptions = '') {
  const { DuckDBInstance } = loadPeer('duckdb', '@duckdb/node-api')
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })
  const connection = await instance.connect()
  try {
    const options = copyOptions ? `FORMAT parquet, ${copyOptions}` : 'FORMAT parquet'
    await connection.run(`COPY (${selectSql}) TO '${path.replaceAll("'", "''")}' (${options})`)
  } finally {
    connection.closeSync()
    instance.closeSync()
  }
}

/** Runs Python that has `pa`, `pq`, `Decimal` and `path`, and writes the file. */
export async function writeWithArrow(path, script) {
  const prelude = 'import sys, pyarrow as pa, pyarrow.parquet as pq\nfrom decimal import Decimal\npath = sys.argv[1]\n'
  await promisify(execFile)(join(PEERS, 'pyarrow/bin/python'), ['-c', prelude + script, path])
}
