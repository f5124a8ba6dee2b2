import {
  ConnectionCore,
  checkOptions,
  failure,
  loadProfile,
  readCount,
  readDir,
  readPipe,
  readTuning,
  StandaloneChannel,
} from '../core'
import type { Bridge } from '../native/bridge'
import type { ConnectionOptions } from '../snowflake/options'
import type { TuningOptions } from '../tuning'
import type { Upload } from './upload'

export { putUploader, type SqlConnection, type Upload } from './upload'

/** For `createFileChannel`. `maxBufferedBytes` defaults to four files here, and rows count until they are loaded. */
export interface FileChannelOptions
  extends ConnectionOptions,
    Omit<TuningOptions, 'compression' | 'lingerMs' | 'spool'> {
  /** A classic pipe that copies from the stage that `upload` fills. */
  pipeName: string
  /** Where files wait until they are loaded. One channel owns it at a time, and a new one delivers what was left. */
  dir: string
  /** `putUploader(connection, stage)`, or your own. */
  upload: Upload
  /** Default `'ndjson'`. Either is gzipped. It must match the pipe's file format. */
  format?: 'ndjson' | 'csv'
  /** For CSV: the first columns. Other keys follow in the order in which they appear. */
  columnOrder?: readonly string[]
  /** The most rows in a file. Default 1,000,000. */
  maxRows?: number
  /** The longest that a row waits for its file to be cut, in milliseconds. Default 60,000, as Snowflake advises. */
  maxAgeMs?: number
  /** The most bytes of JSON in a file, before compression. Default 64 MiB. */
  maxFileBytes?: number
}

/** The Elastic channel's methods, through staged files. A row is acknowledged when its file is loaded. */
export type FileChannel<Row extends object = object> = StandaloneChannel<Row>

const CLOSE_TIMEOUT_MS = 300_000
const OPTIONAL = ['profilePath', 'properties', 'format', 'columnOrder', 'maxRows', 'maxAgeMs', 'maxFileBytes']

/** It starts by delivering any finished files that are in `dir`. `waitForFlush` and `close` cover those too. */
export async function createFileChannel<Row extends object = object>(
  options: FileChannelOptions,
): Promise<FileChannel<Row>> {
  checkOptions(options, ['dbName', 'schemaName', 'pipeName', 'dir', 'upload'], OPTIONAL)
  const files = { target: readPipe(options), ...readFileOptions(options) }
  const { upload, maxAgeMs = 60_000 } = options
  if (typeof upload?.put !== 'function')
    throw failure('ConfigError', 'upload must have a put function. See putUploader.')
  if (upload.remove != null && typeof upload.remove !== 'function')
    throw failure('ConfigError', 'upload.remove must be a function, or be left out.')
  if ('spool' in options && options.spool)
    throw failure('ConfigError', 'A file channel has no spool. It keeps files in dir.')
  const lingerMs = readCount('maxAgeMs', maxAgeMs)
  const tuning = readTuning({ ...options, lingerMs }, { maxBufferedBytes: Math.max(4 * files.maxFileBytes, 2 ** 26) })

  return ConnectionCore.open({ name: `files:${options.pipeName}`, tuning, filesDir: files.dir }, async (core) => {
    const { bridge } = core
    const { binaryFormat } = loadProfile(bridge, options)
    serveUploads(bridge, upload)
    const started = await bridge.call('StartFiles', files)
    const channel = new StandaloneChannel<Row>(core, started, binaryFormat ?? 'BASE64', CLOSE_TIMEOUT_MS)
    await bridge.call('Adopt', {})
    return channel
  })
}

function serveUploads(bridge: Bridge, upload: Upload): void {
  bridge.on.upload = async ({ id, call: { method, path } }) => {
    try {
      const value: unknown = await upload[method]?.(path)
      bridge.query('FinishUpload', { id, value: typeof value === 'string' ? value : null, thrown: null })
    } catch (error) {
      bridge.query('FinishUpload', { id, value: null, thrown: String((error as Error | undefined)?.message ?? error) })
    }
  }
}

function readFileOptions({ dir, format = 'ndjson', columnOrder = [], maxRows, maxFileBytes }: FileChannelOptions) {
  if (format !== 'ndjson' && format !== 'csv') throw failure('ConfigError', "format must be 'ndjson' or 'csv'.")
  if (!Array.isArray(columnOrder) || columnOrder.some((name) => typeof name !== 'string')) {
    throw failure('ConfigError', 'columnOrder must be an array of column names.')
  }
  return {
    dir: readDir('dir', dir),
    csvColumns: format === 'csv' ? [...columnOrder] : null,
    maxRows: readCount('maxRows', maxRows ?? 1_000_000),
    maxFileBytes: readCount('maxFileBytes', maxFileBytes ?? 64 * 2 ** 20),
  }
}
