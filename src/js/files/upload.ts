import { basename } from 'node:path'
import { failure } from '../core'

/** Moves finished files to the pipe's stage. Write your own for an external stage. */
export interface Upload {
  /**
   * Resolves to the file's path relative to the pipe's stage location. Keep the file's name in it, and make it safe
   * to repeat: it is called again after a failure or a restart.
   */
  put(localPath: string): Promise<string>
  /** Called once the file is loaded. A failure is only logged. */
  remove?(stagedPath: string): Promise<void>
}

/** What `putUploader` needs of a connected `snowflake-sdk` connection. */
export interface SqlConnection {
  /** Runs one statement. */
  execute(options: {
    /** The statement: a PUT or a REMOVE. */
    sqlText: string
    /** Called when it has ended, with its error or its result's rows. */
    complete(error: unknown, statement: unknown, rows?: unknown[]): void
  }): unknown
}

/**
 * Stages files with PUT on your own `snowflake-sdk` connection, and removes them once they are loaded.
 * `stage` is the location that the pipe copies from, such as `MY_DB.PUBLIC.EVENTS_STAGE` or `@MY_STAGE/events`.
 */
export function putUploader(connection: SqlConnection, stage: string): Required<Upload> {
  if (typeof connection?.execute !== 'function' || typeof stage !== 'string' || stage.replace('@', '').trim() === '') {
    throw failure('ConfigError', "putUploader takes a snowflake-sdk connection and the stage's name.")
  }
  const location = `@${stage.replace(/^@/, '').replace(/\/+$/, '')}`
  const run = (sqlText: string) =>
    new Promise<unknown[]>((resolve, reject) => {
      connection.execute({ sqlText, complete: (error, _, rows) => (error ? reject(error) : resolve(rows ?? [])) })
    })

  return {
    async put(localPath) {
      // The driver would take these as a pattern, and could upload other files.
      if (/[*?]/.test(localPath)) throw new Error('PUT cannot read from a dir with * or ? in its path')
      const file = `file://${process.platform === 'win32' ? localPath.replaceAll('\\', '/') : localPath}`
      const [row] = await run(`PUT ${literal(file)} ${literal(location)} AUTO_COMPRESS = FALSE`)
      const { target, status } = (row ?? {}) as { target?: string; status?: string }
      if (status !== 'UPLOADED' && status !== 'SKIPPED') throw new Error(`PUT ended with the status ${status}`)
      return target ?? basename(localPath)
    },
    async remove(stagedPath) {
      await run(`REMOVE ${literal(`${location}/${stagedPath}`)}`)
    },
  }
}

function literal(text: string): string {
  return `'${text.replaceAll('\\', '\\\\').replaceAll("'", "''")}'`
}
