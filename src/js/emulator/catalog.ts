import { nameMatcher, type ObjectName } from './identifiers'
import type { NamedChannel } from './named-channel'
import { forEachRow } from './ndjson'
import { decode, type EncodedBody } from './payload'
import { Pipe } from './pipe'

const DEFAULT_PIPE_SUFFIX = '-STREAMING'

export function defaultPipeOf(table: ObjectName): ObjectName {
  return { ...table, name: table.name + DEFAULT_PIPE_SUFFIX }
}

function isDefaultPipe(pipe: ObjectName): boolean {
  return pipe.name.endsWith(DEFAULT_PIPE_SUFFIX)
}

function keyOf({ database, schema, name }: ObjectName): string {
  return JSON.stringify([database, schema, name])
}

/** The pipes of an account and the rows of its tables. */
export class Catalog {
  readonly #pipes = new Map<string, Pipe>()
  readonly #batches: { table: ObjectName; body: EncodedBody }[] = []

  /** A custom pipe is taken to exist already. A default pipe exists only once something has created it. */
  findPipe(id: ObjectName): Pipe | undefined {
    return isDefaultPipe(id) ? this.#pipes.get(keyOf(id)) : this.ensurePipe(id)
  }

  ensurePipe(id: ObjectName): Pipe {
    let pipe = this.#pipes.get(keyOf(id))
    if (!pipe) {
      pipe = new Pipe(id, ({ body }) => this.insert(id, body))
      this.#pipes.set(keyOf(id), pipe)
    }
    return pipe
  }

  /** Adds rows to the table that the pipe feeds. */
  insert(pipe: ObjectName, body: EncodedBody): void {
    const table = isDefaultPipe(pipe) ? { ...pipe, name: pipe.name.slice(0, -DEFAULT_PIPE_SUFFIX.length) } : pipe
    this.#batches.push({ table, body })
  }

  namedChannels(): NamedChannel[] {
    return [...this.#pipes.values()].flatMap((pipe) => [...pipe.named.values()])
  }

  select<Row>(dottedName: string, fromJson: (json: string) => Row): Row[] {
    const matches = nameMatcher(dottedName)
    const rows: Row[] = []
    for (const { table, body } of this.#batches) {
      if (!matches(table)) continue
      const ndjson = decode(body)
      forEachRow(ndjson, (start, end) => rows.push(fromJson(ndjson.toString('utf8', start, end))))
    }
    return rows
  }
}
