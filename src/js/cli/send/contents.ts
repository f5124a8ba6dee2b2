// With `--exactly-once`, a file is known by its content and not by its name.
import { createHash } from 'node:crypto'
import type { Input } from '../rows/input'
import type { Source } from '../rows/source'
import { unpack } from '../rows/unpack'
import type { Progress } from './progress'

/** It is the same for a file and for that file compressed. */
export type Content = [digest: string, rowsAt: string | null]

export class Contents {
  readonly #firstFiles = new Map<string, string>()

  constructor(private readonly progress: Progress) {}

  /** It throws for a damaged file, since a repaired copy would be another content, and send the same rows again. */
  async add(input: Input, source: Source): Promise<{ content: Content; sameAs: string | undefined }> {
    await input.pin()
    const hash = createHash('sha256')
    for await (const piece of unpack(input.pieces())) hash.update(piece)
    await source.checkForDamage?.()
    const content: Content = [hash.digest('hex'), source.rowsAt ?? null]
    const sameAs = this.#firstFiles.get(String(content))
    if (sameAs === undefined) this.#firstFiles.set(String(content), input.name)
    else this.progress.note(`note: ${input.name}: It has the same content as ${sameAs}, which is loaded only once.`)
    return { content, sameAs }
  }
}
