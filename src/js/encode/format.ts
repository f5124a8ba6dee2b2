// A chunk is a run of rows in a form that is cheap to write. `src/pipeline/render.rs` turns it into NDJSON.
// Each value is a tag byte and then its content. Integers are little-endian.

export const NULL = 0
export const FALSE = 1
export const TRUE = 2
/** Four bytes. */
export const INT32 = 3
/** Eight bytes. */
export const DOUBLE = 4
/** A one-byte length, then UTF-8. */
export const SHORT_STRING = 5
/** A four-byte length, then UTF-8. */
export const STRING = 6
/** A four-byte length, then JSON text that goes out as it is. */
export const RAW = 7
/** Values, then ARRAY_END. */
export const ARRAY = 8
/** Pairs of a two-byte key and a value, then OBJECT_END. A key is one of the marks below, or an id defined earlier. */
export const OBJECT = 9
export const ARRAY_END = 10
/** Between rows, on a Named channel: the start and end offsets follow, each a string or NULL. */
export const END_OF_APPEND = 11
/** As an end offset: the same as the start. */
export const SAME_OFFSET = 12

export const OBJECT_END = 0xffff
/** The key follows as a string, and gets no id. */
export const INLINE_KEY = 0xfffe
/** Added to an id: the key follows as a string, and the id stands for it in the rest of the chunk. */
export const DEFINE_KEY = 0x8000

export const MAX_DEPTH = 128
export const MAX_ROW_BYTES = 15 * 2 ** 20
