/** What a value loses on its way into JSON, worded to follow the name of its field. */
export const NOT_FINITE = 'has NaN or an infinity, which is sent as null. Declare it as FLOAT, or send text, to keep it'

/** Bounds the work on a row that has a loss under each of many keys. */
const MOST_LOSSES = 64

const IDENTIFIER = /^[\p{L}_$][\p{L}\d_$]*$/u

export interface Loss {
  problem: string
  /** The keys that lead to the value, from the innermost object outwards as far as `depth`. */
  path: string
  depth: number
}

/** The losses of the row that is being written. Each gathers its path on the way out, so good rows pay nothing. */
export class Losses {
  readonly all: Loss[] = []

  add(problem: string): void {
    const last = this.all.at(-1)
    if (this.all.length === MOST_LOSSES || (last?.path === '' && last.problem === problem)) return
    this.all.push({ problem, path: '', depth: Infinity })
  }

  /** Puts the losses from `first` on under a key, and gives how many there now are. An array's items share a path. */
  placeUnder(name: string, depth: number, first: number): number {
    // Below a row's own keys, one that is no identifier is likely data, such as an id or an address.
    const key = name !== '' && (depth === 1 || IDENTIFIER.test(name)) ? name : '*'
    for (const { problem, path: rest } of this.all.splice(first)) {
      const path = rest === '' ? key : `${key}.${rest}`
      const isKnown = this.all.some((loss) => loss.depth === depth && loss.path === path && loss.problem === problem)
      if (!isKnown) this.all.push({ problem, path, depth })
    }
    return this.all.length
  }
}

/** For an object that was written as `{}`. It gives nothing if the object really is empty. */
export function hiddenDataOf(object: object): string | undefined {
  try {
    const prototype: object | null = Object.getPrototypeOf(object)
    const isOfClass = prototype !== null && Object.getPrototypeOf(prototype) !== null
    if (Object.keys(object).length > 0 || !(isOfClass || Object.getOwnPropertyNames(object).length > 0)) return
    const kind = /^\w{1,64}$/.exec(object.constructor?.name)?.[0] ?? 'Object'
    return `has an object (${kind}) whose data JSON cannot see, which is sent as {}. Convert it, or give it a toJSON`
  } catch {
    // A proxy may throw, and the row is good enough to send.
  }
}
