import { type Destination, wasDropped } from './batch'
import type { CommitLog } from './commit-log'
import { type ObjectName, partsOf, printName, printObjectName } from './identifiers'
import type { NamedChannel } from './named-channel'
import { Pipe } from './pipe'
import { badRequest, HttpError } from './reply'
import type { Catalog } from './sql/catalog'

const DEFAULT_PIPE_SUFFIX = '-STREAMING'

const MISSING_CODES = {
  Database: 'ERR_DATABASE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED',
  Schema: 'ERR_SCHEMA_DOES_NOT_EXIST_OR_NOT_AUTHORIZED',
  Table: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED',
  Pipe: 'ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED',
}

export function missing(kind: keyof typeof MISSING_CODES, name: string[]): HttpError {
  return new HttpError(404, MISSING_CODES[kind], `${kind} ${printName(name)} does not exist or is not authorized.`)
}

export function defaultPipeOf(table: ObjectName): ObjectName {
  return { ...table, name: table.name + DEFAULT_PIPE_SUFFIX }
}

function isDefaultPipe(pipe: ObjectName): boolean {
  return pipe.name.endsWith(DEFAULT_PIPE_SUFFIX)
}

/** The pipes of an account, and the tables that they feed. */
export class Pipes {
  readonly #byName = new Map<string, Pipe>()
  readonly #catalog: Catalog
  readonly #commitLog: CommitLog
  readonly #takesAnyTable: boolean

  constructor(catalog: Catalog, commitLog: CommitLog, takesAnyTable: boolean) {
    this.#catalog = catalog
    this.#commitLog = commitLog
    this.#takesAnyTable = takesAnyTable
  }

  /** A custom pipe that no statement created feeds a table of its own name. Throws an `HttpError` if there is none. */
  destinationOf(pipeName: ObjectName): Destination {
    const created = this.#catalog.lookUp({ kind: 'PIPE', name: partsOf(pipeName) })
    const copy = created?.copy
    const ownName = isDefaultPipe(pipeName) ? pipeName.name.slice(0, -DEFAULT_PIPE_SUFFIX.length) : pipeName.name
    const tableName = copy?.tableName ?? { ...pipeName, name: ownName }
    // A view or a dynamic table may have the name, and neither takes rows.
    const relation = this.#catalog.lookUp({ kind: 'TABLE', name: partsOf(tableName) })
    if (relation ? relation.table : this.#takesAnyTable) {
      const owner = created ?? (isDefaultPipe(pipeName) ? relation : undefined)
      const { matchesByName = true, skipsFile, source } = copy ?? {}
      return { pipeName, tableName, table: relation?.table, owner, source, matchesByName, skipsFile }
    }

    const { database, schema } = tableName
    if (!this.#catalog.hasContainer([database])) throw missing('Database', [database])
    if (!this.#catalog.hasContainer([database, schema])) throw missing('Schema', [database, schema])
    throw missing(copy || isDefaultPipe(pipeName) ? 'Table' : 'Pipe', partsOf(tableName))
  }

  /** A custom pipe exists as soon as its table does. A default pipe exists only once something has created it. */
  findPipe(id: ObjectName): Pipe | undefined {
    if (!isDefaultPipe(id) || this.#byName.has(printObjectName(id))) return this.ensurePipe(id)
    this.destinationOf(id)
    return undefined
  }

  /** The channels of a pipe. Throws an `HttpError` unless rows can be streamed into it. */
  ensurePipe(id: ObjectName): Pipe {
    const destination = this.destinationOf(id)
    const name = printObjectName(id)
    if (destination.source === 'stage') throw badRequest(`Pipe ${name} loads staged files, so it has no channels.`)
    const pipe = this.#byName.get(name) ?? new Pipe(id, this.#commitLog)
    this.#byName.set(name, pipe)
    if (wasDropped(pipe.owner, destination)) pipe.dropChannels()
    pipe.owner = destination.owner
    return pipe
  }

  namedChannels(): NamedChannel[] {
    return [...this.#byName.values()].flatMap((pipe) => [...pipe.named.values()])
  }
}
