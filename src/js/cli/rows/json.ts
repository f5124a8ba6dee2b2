import { forShell, oneLine } from '../output'
import { readBlocks } from './blocks'
import { JSON_CAUSES } from './causes'
import { toUtf8 } from './decode'
import type { Input } from './input'
import type { ReadOptions, Source } from './source'
import { unpack } from './unpack'

const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** Each array of objects that the keys of `value` lead to. */
function arraysIn(value: object): { path: string; length: number }[] {
  return Object.entries(value).flatMap(([key, inner]) => {
    if (isObject(inner)) return arraysIn(inner).map(({ path, length }) => ({ path: `${key}.${path}`, length }))
    return Array.isArray(inner) && inner.length > 0 && inner.every(isObject)
      ? [{ path: key, length: inner.length }]
      : []
  })
}

function hintFor(onlyRow: Buffer): string | undefined {
  const [longest] = arraysIn(JSON.parse(onlyRow.toString())).sort((a, b) => b.length - a.length)
  if (!longest) return undefined
  return `It is one row, with an array of objects inside. To take those as the rows, give --rows-at ${forShell(oneLine(longest.path))}.`
}

export function openJson(input: Input, encoding: string | undefined, options: ReadOptions): Source {
  const format = { type: 'json', rowsAt: options.rowsAt ?? null, isLive: input.isPipe } as const
  return {
    rowsAt: options.rowsAt,
    async *blocks(onBytes) {
      let rows = 0
      let firstText: Buffer | undefined
      for await (const block of readBlocks(
        toUtf8(unpack(input.pieces(onBytes)), encoding),
        format,
        options.keepsRefused,
        JSON_CAUSES,
      )) {
        if (rows === 0) firstText = block.text
        rows += block.lines.length
        yield block
      }
      const hint = rows === 1 && !options.rowsAt && firstText && hintFor(firstText)
      if (hint) options.note(hint)
    },
  }
}
