// hyparquet's row reader rounds decimals and timestamps and holds a whole row group, so only its parts are used.

/** They are ES modules, and only a run that meets a Parquet file should pay for them. */
export async function loadLibrary() {
  const [metadata, column, plain, delta, encoding, alp, snappy] = await Promise.all([
    import('hyparquet/src/metadata.js'),
    import('hyparquet/src/column.js'),
    import('hyparquet/src/plain.js'),
    import('hyparquet/src/delta.js'),
    import('hyparquet/src/encoding.js'),
    import('hyparquet/src/alp.js'),
    import('hyparquet/src/snappy.js'),
  ])
  return { ...metadata, ...column, ...plain, ...delta, ...encoding, ...alp, ...snappy }
}

export type Library = Awaited<ReturnType<typeof loadLibrary>>

export const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)

export const readerOf = (bytes: Uint8Array) => ({
  view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
  offset: 0,
})
