import { Group } from '../channel/group'
import type { Listener, Settlement, Tally } from '../channel/ledger'
import type { StreamingIngestError } from '../errors'

/** What a join and the entries of its legs take in memory. Each leg is charged all of it. */
const JOIN_BYTES = 464

export interface JoinOwner {
  isHandled(join: Join): boolean
  onPartFailed(join: Join, part: LegPart): void
  onEnd(join: Join): void
}

/** One append to a fan-out. It ends once each of its legs has given an outcome. */
export class Join {
  readonly parts: LegPart[] = []
  requestId: string | null = null
  retryCount = 0
  /** It starts at one, so that it cannot end while legs are still being given the rows. */
  #pendingParts = 1
  /** The fan-out's number for the first row, once it has taken the append. */
  start = -1

  constructor(
    readonly rows: number,
    readonly isAwaited: boolean,
    /** What the append keeps in memory besides the join and its token. */
    private readonly keptBytes: number,
    readonly tokenBytes: number,
    /** The rows as they were during the call, if an error handler will want them. */
    readonly text: string[] | undefined,
    readonly listener: Listener,
    readonly hasToken: boolean,
    readonly owner: JoinOwner,
  ) {}

  get bytes(): number {
    return JOIN_BYTES + this.keptBytes
  }

  addPart(leg: string, rows: number): LegPart {
    this.#pendingParts++
    const part = new LegPart(this, leg, rows)
    this.parts.push(part)
    return part
  }

  endPart(): void {
    if (--this.#pendingParts === 0) this.owner.onEnd(this)
  }
}

/** The rows of a join that went to one leg. */
export class LegPart implements Tally {
  error: StreamingIngestError | undefined
  /** Most parts are settled in one go, and need no group. */
  #group: Group | undefined

  constructor(
    private readonly join: Join,
    readonly leg: string,
    readonly rows: number,
  ) {}

  get isAwaited(): boolean {
    return this.join.isAwaited
  }

  get bytes(): number {
    return this.join.bytes
  }

  get tokenBytes(): number {
    return this.join.tokenBytes
  }

  get isHandled(): boolean {
    return this.join.owner.isHandled(this.join)
  }

  /** Rows that stay on the leg's disk are still the leg's to report, unless someone waits for them here. */
  settle(rows: number, settlement: Settlement): boolean {
    const { join } = this
    join.requestId = settlement.requestId ?? join.requestId
    join.retryCount = Math.max(join.retryCount, settlement.retryCount)
    if (rows < this.rows) this.#group ??= new Group(this.rows, undefined, undefined)
    this.#group?.settle(rows, settlement)
    if (!this.#group?.pendingRows) this.end(this.#group ? this.#group.errorOfWhole : settlement.error)
    return settlement.error?.outcome !== 'spooled' || join.isAwaited
  }

  end(error: StreamingIngestError | undefined): void {
    this.error = error
    if (error && this.join.start >= 0) this.join.owner.onPartFailed(this.join, this)
    this.join.endPart()
  }
}
