import { KeyCache } from '../encode/keys'
import { RowRules } from '../encode/rules'
import { ChunkWriter } from '../encode/writer'
import { addon } from '../native/addon'
import { schemaOf } from './define-table'
import type { TableDefinition } from './definition'

/** Checks and converts rows of JSON text as an append to a declared table would, with no channel behind it. */
export class RowConverter {
  readonly #writer = new ChunkWriter()
  readonly #keys = new KeyCache()
  readonly #rules = new RowRules()

  constructor(definition: TableDefinition) {
    this.#rules.schema = schemaOf(definition)
  }

  /** It throws what the append would throw, and then keeps nothing of the row. */
  add(json: Uint8Array): void {
    this.#writer.startAppend(this.#keys, this.#rules, 0)
    try {
      this.#writer.writeJson(json, 'row')
    } catch (error) {
      this.#writer.rollBack()
      throw error
    }
  }

  /** Gives the rows since the last call, as NDJSON. */
  take(): Buffer {
    const text = addon().render(...this.#writer.chunk)
    this.#writer.clear()
    // Each chunk is rendered alone, so it must name its keys again.
    this.#keys.forgetDefinitions()
    return Buffer.from(text)
  }
}
