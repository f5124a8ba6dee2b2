// docs/clickstream.md states these limits.

const [KIB, MIB] = [2 ** 10, 2 ** 20]

/** It holds both before and after decompression. Segment's is half of this, and its libraries only estimate their size. */
export const MAX_BODY_BYTES = MIB
export const MAX_EVENTS = 2500
/** The event itself is the first level. */
export const MAX_EVENT_DEPTH = 64
/** A batch's context is copied into each of its events, so a small body could otherwise make gigabytes of rows. */
export const MAX_COPIED_CONTEXT_BYTES = MIB
/** The header is copied into each event too. */
export const MAX_USER_AGENT_LENGTH = 512

/** Numbers that have to be checked for rounding. Only short ones with a huge exponent fit into a body more often. */
export const MAX_LONG_NUMBERS = 65_536
export const MAX_NAMED_REJECTIONS = 100

/** What the large bodies that are still arriving may hold together. */
export const MAX_UNFINISHED_BYTES = 32 * MIB
/** A body up to this size is not counted there, so that large uploads cannot crowd out the browsers. */
export const SMALL_BODY_BYTES = 64 * KIB
/** When those have no room, one that has stalled for this long gives way. Otherwise the newest does. */
export const STALLED_BODY_MS = 5000
/** A body stalls until it has grown by this much, so that a trickle of bytes cannot keep its room. */
export const MIN_PROGRESS_BYTES = 16 * KIB
/** A body that is larger, or gzipped, waits for its turn to be read. A batch's context can multiply its work. */
export const QUICK_BODY_BYTES = { single: 8 * KIB, batch: 2 * KIB }
/** What those may hold together. */
export const MAX_QUEUED_BYTES = 32 * MIB
/** How many requests may wait for their rows to be safe. Each rejection that one has to name counts as another. */
export const MAX_WAITING_REQUESTS = 20_000

export const BODY_TIMEOUT_MS = 30_000
/** Segment's Node library gives up on a request after 10 s, and would then never see the answer. */
export const STORE_TIMEOUT_MS = 8000
export const RETRY_AFTER_SECONDS = 5
/** A refused sender that is cut off in mid-upload may never read the answer, so it gets this long to finish. */
export const LINGER_MS = 2000
