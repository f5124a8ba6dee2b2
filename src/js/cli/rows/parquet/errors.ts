// The library's messages can hold a row's value, so none is passed on, not even as a cause.

export const damaged = (cause: string) => new Error(`The Parquet file is damaged: ${cause}. Copy or export it again.`)

export const encrypted = () => new Error('The Parquet file is encrypted. Export it again without encryption.')

export const refused = (column: string, cause: string, advice: string) =>
  new Error(`Parquet column ${JSON.stringify(column)} ${cause}. ${advice}.`)

/** For the decoders, whose caller knows the column and replaces the error. */
export function check(condition: unknown): asserts condition {
  if (!condition) throw new Error('The Parquet data is inconsistent.')
}
