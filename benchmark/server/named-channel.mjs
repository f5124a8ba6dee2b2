// The sink's Named channels: the service's limits on each over a sliding second, and its slow commits.
export const MAX_BYTES_A_SECOND = 20_000_000
const MAX_REQUESTS_A_SECOND = 10
const COMMIT_DELAY_MS = 1500

/** Each open channel's appends, by its name. */
const channels = new Map()

const nameIn = (url) => /\/channels\/([^/?]+)/.exec(url)[1]

export function openChannel({ url }) {
  channels.set(nameIn(url), [])
  return nameIn(url)
}

export const channelNames = () => [...channels.keys()]

export function appendToNamed({ url, headers }) {
  const [atMs, admitted] = [performance.now(), channels.get(nameIn(url))]
  const bytes = Number(headers['x-snowflake-uncompressed-content-length'] ?? headers['content-length'])
  const recent = admitted.filter((earlier) => atMs - earlier.atMs < 1000)
  const recentBytes = recent.reduce((sum, earlier) => sum + earlier.bytes, bytes)
  if (recent.length >= MAX_REQUESTS_A_SECOND || recentBytes > MAX_BYTES_A_SECOND) {
    return { status: 429, body: '{"code":"RATE_LIMIT_EXCEEDED"}', bytes }
  }
  admitted.push({ atMs, bytes, offset: new URLSearchParams(url.split('?')[1]).get('endOffsetToken') })
  return { body: JSON.stringify({ status_code: 0, next_continuation_token: `0_${admitted.length}` }), bytes }
}

export const committedOffset = (name) =>
  channels.get(name)?.findLast(({ atMs }) => performance.now() - atMs >= COMMIT_DELAY_MS)?.offset ?? null
