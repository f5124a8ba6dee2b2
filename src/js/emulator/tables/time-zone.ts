// The account's time zone, which is Snowflake's default.
import { DAY_SECONDS, type WallTime } from './time-formats'

let format: Intl.DateTimeFormat | undefined

function offsetAt(epochSeconds: number): number {
  format ??= new Intl.DateTimeFormat('en-US', { timeZone: 'America/Los_Angeles', timeZoneName: 'longOffset' })
  const [, hours, minutes, seconds = 0] = /(\d\d):(\d\d)(?::(\d\d))?$/.exec(format.format(epochSeconds * 1000)) ?? []
  return -(Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
}

/** What the account's clocks showed at this time in UTC. */
export function toAccountZone({ seconds, nanos }: WallTime): WallTime {
  const offsetSeconds = offsetAt(seconds)
  return { seconds: seconds + offsetSeconds, nanos, offsetSeconds }
}

/** The time's own offset, or else the account's. An hour that is skipped or repeated has the offset from before. */
export function offsetOf({ seconds, offsetSeconds }: WallTime): number {
  if (offsetSeconds !== undefined) return offsetSeconds
  const [before, after] = [offsetAt(seconds - DAY_SECONDS), offsetAt(seconds + DAY_SECONDS)]
  return [before, after].find((offset) => offsetAt(seconds - offset) === offset) ?? before
}
