// Only parts of hyparquet are used. Its `parquetRead` can give exact values, but it trusts the lengths in a page:
// one damaged byte can keep it busy for minutes, or move values to other rows. It also takes several times the memory.
import { viewOf } from './output'

/** They are ES modules, and only a run that meets a Parquet file should pay for them. */
export async function loadLibrary() {
  const [main, column, plain, delta, encoding, alp] = await Promise.all([
    import('hyparquet'),
    import('hyparquet/src/column.js'),
    import('hyparquet/src/plain.js'),
    import('hyparquet/src/delta.js'),
    import('hyparquet/src/encoding.js'),
    import('hyparquet/src/alp.js'),
  ])
  return { ...main, ...column, ...plain, ...delta, ...encoding, ...alp }
}

export type Library = Awaited<ReturnType<typeof loadLibrary>>

export const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)

export const readerOf = (bytes: Uint8Array) => ({ view: viewOf(bytes), offset: 0 })
