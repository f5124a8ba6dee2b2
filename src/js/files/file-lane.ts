import { failureFrom, Lane } from '../core'
import type { Notice } from '../native/bridge'

/** A lane whose flush also covers the files that an earlier client left. */
export class FileLane extends Lane {
  /** Below zero for a moment if one ends before their number is known. */
  #leftOver = 0

  expectLeftOver(count: number): void {
    this.#leftOver += count
    this.progressed()
  }

  override onNotice(notice: Notice): void {
    if (notice.type === 'leftOverEnded') {
      this.#leftOver--
      if (notice.error) this.reporter.reportUnheard(failureFrom(notice.error, 'unknown'))
    }
    if (notice.type === 'stopped') this.#leftOver = 0
    super.onNotice(notice)
  }

  protected override isFlushed(end: number): boolean {
    return this.#leftOver <= 0 && super.isFlushed(end)
  }

  protected override progressed(): void {
    this.bridge.hold(this, this.#leftOver > 0)
    super.progressed()
  }
}
