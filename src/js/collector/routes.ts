// A path is matched by its end, so the handler works under any prefix.
import { EVENT_TYPES, type SegmentRow } from './table'

export type Route =
  /** A batch has no `type`. Only the libraries for browsers and phones use the short paths. */
  | { kind: 'events'; method: 'POST'; type?: SegmentRow['TYPE']; isShort: boolean }
  /** The browser library reports on its own health. */
  | { kind: 'library-metrics'; method: 'POST' }
  | { kind: 'segment-settings'; method: 'GET'; prefix: string; writeKey: string }
  | { kind: 'rudderstack-settings'; method: 'GET' }

const BY_LAST_PART = new Map<string, Route>([
  ...[...EVENT_TYPES, undefined].flatMap((type): [string, Route][] => {
    const name = type ?? 'batch'
    return [
      [name, { kind: 'events', method: 'POST', type, isShort: false }],
      [name.charAt(0), { kind: 'events', method: 'POST', type, isShort: true }],
    ]
  }),
  ['m', { kind: 'library-metrics', method: 'POST' }],
])
const SEGMENT_SETTINGS = /\/v1\/projects\/([^/]+)\/settings$/

export function routeOf(target: string): Route | undefined {
  const path = target.endsWith('/') ? target.slice(0, -1) : target
  const slash = path.lastIndexOf('/')
  if (path.endsWith('/v1', slash)) return BY_LAST_PART.get(path.slice(slash + 1))
  if (path.endsWith('/sourceConfig')) return { kind: 'rudderstack-settings', method: 'GET' }
  const match = SEGMENT_SETTINGS.exec(path)
  if (!match) return undefined
  return { kind: 'segment-settings', method: 'GET', prefix: path.slice(0, match.index), writeKey: match[1] as string }
}
