/** What a member knows of the group's offset in one partition, and when it should commit another. */
export class GroupOffset {
  /** What it was last read or committed as. */
  value: number | undefined
  /** An offset from Snowflake goes to the group only once a batch has shown that it is about this topic. */
  #mayCommit = false
  #mayBeLost = false

  onBatchFollowed(): void {
    this.#mayCommit = true
  }

  /** Without an offset, a lag monitor would count the whole partition, and a restart would read it all again. */
  onLost(): void {
    this.#mayCommit = this.#mayBeLost = true
  }

  /** With `isRefresh` it is given even if it has not moved, in case a member that lost the partition has set it back. */
  toCommit(storedBefore: number | undefined, isRefresh: boolean): number | undefined {
    const isDue = storedBefore !== this.value || this.#mayBeLost || isRefresh
    return this.#mayCommit && isDue ? storedBefore : undefined
  }

  onCommitted(offset: number): void {
    this.value = offset
    this.#mayBeLost = false
  }
}
