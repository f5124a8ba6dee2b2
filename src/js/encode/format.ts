// A chunk is a run of rows in a form that is cheap to write. `src/pipeline/render.rs` turns it into NDJSON.
//
// It has two parts: 32-bit words, and one string that holds every string of the rows, end to end. Joining strings is
// far cheaper than copying each into a buffer, and V8 then moves them all in one go.
//
// A value starts with one word: its tag in bits 0 to 3, its key's id in bits 4 to 15 if it is in an object, and the
// length of its text in bits 16 to 31 if it has any. These are const enums so that they compile to literals.

// biome-ignore-all lint/suspicious/noConstEnum: a module variable would cost a load for each use in the hot loop.

export const enum Tag {
  Null = 0,
  False = 1,
  True = 2,
  /** One more word. */
  Int32 = 3,
  /** Two more words. */
  Double = 4,
  String = 5,
  /** Text that goes out without quotes, such as a bigint's digits. */
  Literal = 6,
  /** A word with a length, then that many bytes of JSON, padded to whole words. */
  Json = 7,
  /** Values, then End. */
  Array = 8,
  /** Values, each perhaps after a Key, then End. */
  Object = 9,
  End = 10,
  /** Gives the key id its name, for its channel, until the next such word. */
  Key = 11,
  /** Between rows, on a Named channel: the start and end offsets follow, each a String or Null. */
  EndOfAppend = 12,
  /** As an end offset: the same as the start. */
  SameOffset = 13,
  /** Between rows: those that follow are for the channel whose slot is in bits 4 to 31. A chunk starts with slot 0. */
  Channel = 14,
  /** Between rows: like Json, for any number of rows that each end in a newline. */
  Lines = 15,
}

export const enum Word {
  KeyShift = 4,
  LengthShift = 16,
  /** A bit of an EndOfAppend: this append and the one before it may be kept as one. */
  MayJoin = 1 << 4,
  /** As a length: the real one, which is at least this, is in the next word. */
  LongLength = 1024,
}

export const enum Limit {
  Depth = 128,
  RowBytes = 15 * 1024 * 1024,
}
