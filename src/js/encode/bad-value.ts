import { failure, type StreamingIngestError } from '../errors'

const MAX_PATH_STEPS = 12

/** Thrown inside the encoder. It gathers its path on the way out, so that good rows pay nothing for paths. */
export class BadValue {
  readonly #steps: { holder: object; key: string | number }[] = []

  constructor(
    readonly problem: string,
    readonly cause?: unknown,
  ) {}

  static within(thrown: unknown, holder: object, key: string | number): BadValue {
    const bad = BadValue.from(thrown)
    bad.#steps.unshift({ holder, key })
    return bad
  }

  static from(thrown: unknown): BadValue {
    return thrown instanceof BadValue ? thrown : new BadValue('threw when it was read. See `cause`', thrown)
  }

  /** The row's own key under which the value lies. */
  get key(): string | undefined {
    return this.#steps[0]?.key.toString()
  }

  toError(rowName: string, column?: string): StreamingIngestError {
    return failure('InvalidArgument', this.describe(rowName), { outcome: 'not-stored', cause: this.cause, column })
  }

  /** A cycle first shows as too deep or too large. The path tells them apart. */
  describe(rowName: string): string {
    const holders = this.#steps.map((step) => step.holder)
    const repeat = holders.findIndex((holder, index) => holders.indexOf(holder) < index)
    const steps = repeat < 0 ? this.#steps : this.#steps.slice(0, repeat)
    const path = steps.slice(0, MAX_PATH_STEPS).map(({ key }) => {
      if (typeof key === 'number') return `[${key}]`
      return /^[\p{L}_$][\p{L}\d_$]{0,99}$/u.test(key) ? `.${key}` : `[${JSON.stringify(key.slice(0, 100))}]`
    })
    const where = rowName + path.join('') + (steps.length > MAX_PATH_STEPS ? '…' : '')
    const problem = repeat < 0 ? this.problem : 'is a cycle: it refers to an object that holds it. Remove the reference'
    return `${where} ${problem}.`
  }
}
