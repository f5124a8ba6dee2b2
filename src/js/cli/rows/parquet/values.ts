// Decodes the values of a page. They become JSON one at a time, because a page can hold a whole row group.
import type { DataReader, Encoding, ParquetType } from 'hyparquet'
import { check } from './errors'
import { asBuffer, type Library, readerOf } from './library'
import { Output, viewOf } from './output'
import { readRuns, splitRuns } from './runs'
import type { BytesFormat } from './scalars'
import type { Leaf } from './schema'

/** Writes the next value as JSON. */
export type WriteValue = (output: Output) => void

/** The JSON of entry `n` lies between `offsets[n]` and `offsets[n + 1]`. */
interface Dictionary {
  json: DataView
  offsets: Uint32Array
}

export const NO_DICTIONARY: Dictionary = { json: viewOf(Buffer.alloc(0)), offsets: new Uint32Array(1) }

export interface EncodedValues {
  bytes: Buffer
  count: number
  encoding: Encoding
}

export const ENCODINGS: ReadonlySet<Encoding> = new Set<Encoding>([
  'PLAIN',
  'PLAIN_DICTIONARY',
  'RLE_DICTIONARY',
  'RLE',
  'DELTA_BINARY_PACKED',
  'DELTA_LENGTH_BYTE_ARRAY',
  'DELTA_BYTE_ARRAY',
  'BYTE_STREAM_SPLIT',
  'ALP',
])

const INT96_BYTES = 12

/** The library reads from the memory under `bytes`, so it does not always notice their end. */
function within<T>(bytes: Buffer, read: (reader: DataReader) => T): T {
  const reader = readerOf(bytes)
  const result = read(reader)
  check(Number.isInteger(reader.offset) && reader.offset <= bytes.length)
  return result
}

function numbers({ bytes, count, encoding }: EncodedValues, type: ParquetType, library: Library): ArrayLike<unknown> {
  return within(bytes, (reader) => {
    if (encoding === 'PLAIN') return library.readPlain(reader, type, count, undefined)
    if (encoding === 'BYTE_STREAM_SPLIT') return library.byteStreamSplit(reader, count, type, undefined)
    if (encoding === 'ALP') return library.alpDecode(reader, count, type)
    if (encoding === 'RLE' && type === 'BOOLEAN') {
      return Array.from(readRuns(splitRuns(bytes)[0], 1, new Uint8Array(count)), Boolean)
    }
    check(encoding === 'DELTA_BINARY_PACKED' && (type === 'INT32' || type === 'INT64'))
    const output = type === 'INT32' ? new Int32Array(count) : new BigInt64Array(count)
    library.deltaBinaryUnpack(reader, count, output)
    return output
  })
}

function byteArrays(values: EncodedValues, { element }: Leaf, format: BytesFormat, library: Library): WriteValue {
  const { bytes, count, encoding } = values
  const fixedLength = element.type === 'INT96' ? INT96_BYTES : (element.type_length ?? -1)
  let offset = 0
  let index = 0
  const take = (length: number, output: Output) => {
    const start = offset
    offset += length
    check(length >= 0 && offset <= bytes.length)
    format(bytes, start, offset, output)
  }

  if (encoding === 'PLAIN') {
    if (element.type !== 'BYTE_ARRAY') return (output) => take(fixedLength, output)
    return (output) => {
      offset += 4
      take(bytes.readUInt32LE(offset - 4), output)
    }
  }
  if (encoding === 'DELTA_LENGTH_BYTE_ARRAY') {
    const lengths = new Int32Array(count)
    offset = within(bytes, (reader) => {
      library.deltaBinaryUnpack(reader, count, lengths)
      return reader.offset
    })
    return (output) => take(lengths[index++] ?? -1, output)
  }
  const arrays = within(bytes, (reader): ArrayLike<Uint8Array> => {
    if (encoding === 'BYTE_STREAM_SPLIT') {
      check(element.type === 'FIXED_LEN_BYTE_ARRAY' && count * fixedLength <= bytes.length)
      return library.byteStreamSplit(reader, count, element.type, fixedLength) as Uint8Array[]
    }
    check(encoding === 'DELTA_BYTE_ARRAY')
    const output: Uint8Array[] = []
    library.deltaByteArray(reader, count, output)
    return output
  })
  return (output) => {
    const array = arrays[index++]
    check(array && (element.type === 'BYTE_ARRAY' || array.length === fixedLength))
    format(asBuffer(array), 0, array.length, output)
  }
}

export function readValues(values: EncodedValues, leaf: Leaf, dictionary: Dictionary, library: Library): WriteValue {
  const { bytes, count, encoding } = values
  const { scalar, element } = leaf
  // A page of nulls may lack even the header of its encoding.
  if (count === 0) return () => {}
  let index = 0
  if (encoding.endsWith('_DICTIONARY')) {
    const indexes = readRuns(bytes.subarray(1), bytes.readUInt8(0), new Uint32Array(count))
    const { json, offsets } = dictionary
    return (output) => {
      const entry = indexes[index++] as number
      check(entry + 1 < offsets.length)
      output.copyView(json, offsets[entry] as number, offsets[entry + 1] as number)
    }
  }
  if ('fromBytes' in scalar) return byteArrays(values, leaf, scalar.fromBytes, library)
  check(element.type)
  const decoded = numbers(values, element.type, library)
  const { fromValue } = scalar
  return (output) => fromValue(decoded[index++] as never, output)
}

export function readDictionary(bytes: Buffer, count: number, leaf: Leaf, library: Library): Dictionary {
  // No value takes less than a bit.
  check(count >= 0 && count <= 8 * bytes.length)
  const writeNext = readValues({ bytes, count, encoding: 'PLAIN' }, leaf, NO_DICTIONARY, library)
  const output = new Output()
  const offsets = new Uint32Array(count + 1)
  for (let entry = 1; entry <= count; entry++) {
    writeNext(output)
    offsets[entry] = output.length
  }
  return { json: viewOf(output.cut()), offsets }
}
