import { InvalidArgumentError } from 'commander'

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }
const DURATION = /^(\d+(?:\.\d+)?)([smhdw])$/
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/

function epochMsOf(text: string): number {
  const [, amount, unit = ''] = DURATION.exec(text) ?? []
  if (amount) return Math.max(0, Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0))
  const [, day, time = '00:00', zone = 'Z'] = ISO_TIME.exec(text) ?? []
  // `Date.parse` takes February 30 for a day in March.
  const isRealDay = day !== undefined && new Date(day).getUTCDate() === Number(day.slice(-2))
  return isRealDay ? Date.parse(`${day}T${time}${zone}`) : Number.NaN
}

/** A time with no zone is in UTC, like the times that the command prints. */
export function parseSince(text: string): Date {
  const since = new Date(epochMsOf(text.trim()))
  if (!Number.isNaN(since.getTime())) return since
  throw new InvalidArgumentError('Give a time such as 2026-01-31T12:00Z, or a duration such as 30m, 2h or 7d.')
}
