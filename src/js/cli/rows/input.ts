// A file or a pipe, as bytes that can be read more than once.
import { randomUUID } from 'node:crypto'
import { constants, createReadStream, openSync, type Stats, statSync } from 'node:fs'
import { type FileHandle, open, unlink } from 'node:fs/promises'
import { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { addAbortSignal, type Readable } from 'node:stream'

export const STANDARD_INPUT = '-'

/** Each piece becomes about one block. */
const PIECE_BYTES = 128 * 1024
const READ_BYTES = 8 * PIECE_BYTES

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'There is no such file. Check the path.',
  EISDIR: 'This is a folder. Name the files in it.',
  EACCES: 'You may not read this file. Check its permissions.',
}

export const explainFileError = (error: unknown) => FILE_PROBLEMS[(error as NodeJS.ErrnoException).code ?? '']

/** A piece is valid only until the next is asked for. */
export type Pieces = AsyncIterable<Buffer>

export class Input {
  readonly name: string
  /** Whether it can be read only once, and may keep its reader waiting. */
  readonly isPipe: boolean
  readonly #stats: Stats | undefined
  #isPinned = false
  #pipe: { stream: Readable; pieces: AsyncIterator<Buffer>; peeked: Buffer[] } | undefined
  #copy: { file: FileHandle; size: number } | undefined

  /** `signal` makes a read throw, even while it waits for a pipe. */
  constructor(
    readonly path: string,
    private readonly signal?: AbortSignal,
  ) {
    this.name = path === STANDARD_INPUT ? '<stdin>' : path
    try {
      this.#stats = path === STANDARD_INPUT ? undefined : statSync(path)
    } catch {
      // The first read reports it.
    }
    this.isPipe = path === STANDARD_INPUT || (this.#stats?.isFile() === false && !this.#stats.isDirectory())
  }

  /** It is NaN for a pipe that has not been copied. */
  get size(): number {
    return this.#copy?.size ?? (this.isPipe ? Number.NaN : (this.#stats?.size ?? 0))
  }

  /** Makes every later read give the same bytes, or throw. A pipe is copied to a temporary file for that. */
  async pin(): Promise<void> {
    this.#isPinned = true
    if (!this.isPipe || this.#copy) return
    const path = join(tmpdir(), `snowfeed-${randomUUID()}`)
    const cannotCopy = ({ code }: NodeJS.ErrnoException) => {
      throw new Error(
        `It must be copied to ${tmpdir()} to be read, which failed (${code}). Set TMPDIR, or name a file.`,
      )
    }
    const copy = { file: await open(path, 'wx+', 0o600).catch(cannotCopy), size: 0 }
    this.#copy = copy
    // Without a name, the copy goes when the process does, however that ends.
    await unlink(path)
    for await (const piece of this.#fromPipe(false)) {
      await copy.file.appendFile(piece).catch(cannotCopy)
      copy.size += piece.length
    }
  }

  /** Reads from the start. What a peek takes from a pipe is kept for the next read. */
  async *pieces(onBytes?: (bytes: number) => void, isPeek = false): AsyncGenerator<Buffer> {
    for await (const bytes of this.isPipe && !this.#copy ? this.#fromPipe(isPeek) : this.#fromFile()) {
      for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
        const piece = bytes.subarray(at, at + PIECE_BYTES)
        onBytes?.(piece.length)
        yield piece
      }
    }
  }

  async read(start: number, end: number): Promise<Buffer> {
    const file = await this.#open()
    try {
      const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(end, this.size) - start))
      return await this.#fill(file, bytes, start)
    } finally {
      await this.#release(file)
    }
  }

  async close(): Promise<void> {
    this.#pipe?.stream.destroy()
    await this.#copy?.file.close()
  }

  /** A read in the thread pool cannot be stopped while it waits for a writer. Only Linux can poll a named pipe. */
  #openPipe(): Readable {
    if (this.path === STANDARD_INPUT) return process.stdin
    if (process.platform !== 'linux' || !this.#stats?.isFIFO()) return createReadStream(this.path)
    return new Socket({ fd: openSync(this.path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false })
  }

  async *#fromPipe(isPeek: boolean): AsyncGenerator<Buffer> {
    if (!this.#pipe) {
      const stream = this.#openPipe()
      if (this.signal) addAbortSignal(this.signal, stream)
      this.#pipe = { stream, pieces: stream[Symbol.asyncIterator](), peeked: [] }
    }
    const { pieces, peeked } = this.#pipe
    yield* isPeek ? peeked : peeked.splice(0)
    for (let next = await pieces.next(); !next.done; next = await pieces.next()) {
      if (isPeek) peeked.push(next.value)
      yield next.value
    }
  }

  /** One buffer is filled while the other is in use. */
  async *#fromFile(): AsyncGenerator<Buffer> {
    const file = await this.#open()
    const length = Math.min(READ_BYTES, Math.max(this.size, PIECE_BYTES))
    const buffers: [Buffer, Buffer] = [Buffer.allocUnsafeSlow(length), Buffer.allocUnsafeSlow(length)]
    let next = this.#fill(file, buffers[0], 0)
    try {
      for (let position = 0, bytes = await next; bytes.length > 0; bytes = await next) {
        position += bytes.length
        next = this.#fill(file, buffers.reverse()[0] as Buffer, position)
        next.catch(() => {})
        yield bytes
      }
    } finally {
      await next.catch(() => {})
      await this.#release(file)
    }
  }

  async #fill(file: FileHandle, bytes: Buffer, position: number): Promise<Buffer> {
    this.signal?.throwIfAborted()
    let length = 0
    while (length < bytes.length) {
      const { bytesRead } = await file.read(bytes, length, Math.min(bytes.length - length, 2 ** 30), position + length)
      if (bytesRead === 0) break
      length += bytesRead
    }
    if (this.#isPinned && !this.#copy) {
      const { size, mtimeMs } = await file.stat()
      if (size !== this.#stats?.size || mtimeMs !== this.#stats.mtimeMs)
        throw new Error(
          'The file changed while it was being read, so the rest was not sent. Let its writer finish first.',
        )
    }
    return bytes.subarray(0, length)
  }

  /** A file is open only while it is read, because a command may name thousands. */
  async #open(): Promise<FileHandle> {
    return this.#copy?.file ?? open(this.path)
  }

  async #release(file: FileHandle): Promise<void> {
    if (!this.#copy) await file.close()
  }
}
