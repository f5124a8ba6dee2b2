// Turns Parquet's schema, with its several spellings of lists and maps, into the shapes of JSON.
import type { SchemaElement, SchemaTree } from 'hyparquet'
import { refused } from './errors'
import { type Scalar, scalarOf } from './scalars'

/** How many optional or repeated fields, and how many repeated ones, lead to a field, counting itself. */
interface Levels {
  definition: number
  repetition: number
}

/** A column as it is stored. */
export interface Leaf extends Levels {
  path: string
  element: SchemaElement
  scalar: Scalar
}

export type Shape =
  | { kind: 'leaf'; leaf: Leaf }
  | { kind: 'optional'; levels: Levels; value: Shape }
  | { kind: 'struct'; fields: Map<string, Shape> }
  | { kind: 'list'; levels: Levels; item: Shape }
  | { kind: 'map'; levels: Levels; key: Shape; value: Shape | undefined }

/** Levels are kept in bytes. */
const MAX_DEPTH = 255

const isRepeated = ({ element }: SchemaTree) => element.repetition_type === 'REPEATED'
const inside = (levels: Levels) => ({ definition: levels.definition + 1, repetition: levels.repetition + 1 })

/** Older writers repeat the item itself, where newer ones repeat a group that wraps it. */
function wrappedItem(list: SchemaTree, repeated: SchemaTree): SchemaTree | undefined {
  const [item, ...others] = repeated.children
  if (!item || others.length > 0 || isRepeated(item)) return undefined
  return ['array', `${list.element.name}_tuple`].includes(repeated.element.name) ? undefined : item
}

function refuseRepeatedNames({ children }: SchemaTree, fold: (name: string) => string): void {
  const seen = new Map<string, string>()
  for (const { element, path } of children) {
    const earlier = seen.get(fold(element.name))
    seen.set(fold(element.name), element.name)
    if (earlier === undefined) continue
    const cause =
      earlier === element.name
        ? 'appears twice'
        : `differs from ${JSON.stringify(earlier)} only in case, which Snowflake ignores`
    throw refused(path.join('.'), cause, 'Rename one of them')
  }
}

/** Gives the shape of each top-level column. */
export function readSchema(root: SchemaTree, wantsBytes: (column: string) => boolean, writer: string) {
  const isFromDuckDb = writer.startsWith('DuckDB')

  function field(node: SchemaTree, parent: Levels): Shape {
    if (isRepeated(node)) return { kind: 'list', levels: inside(parent), item: content(node, inside(parent)) }
    if (node.element.repetition_type === 'REQUIRED') return content(node, parent)
    const levels = { ...parent, definition: parent.definition + 1 }
    return { kind: 'optional', levels, value: content(node, levels) }
  }

  function content(node: SchemaTree, levels: Levels): Shape {
    const { element, children } = node
    const path = node.path.join('.')
    if (node.path.length > MAX_DEPTH) throw refused(node.path[0] ?? '', 'is nested too deeply', 'Export it as JSON')
    const [child, ...others] = children
    if (!child) {
      const isColumn = node.path.length === 1 && !isRepeated(node)
      const scalar = scalarOf(element, { isFromDuckDb, wantsBytes: () => isColumn && wantsBytes(element.name) })
      return { kind: 'leaf', leaf: { ...levels, path, element, scalar } }
    }

    const annotation = element.logical_type?.type ?? element.converted_type
    if (annotation === 'VARIANT') {
      throw refused(path, "has Parquet's VARIANT type, which snowfeed cannot read", 'Export it cast to JSON')
    }
    if (isRepeated(child) && others.length === 0) {
      const inner = inside(levels)
      if (annotation === 'LIST') {
        const item = wrappedItem(node, child)
        return { kind: 'list', levels: inner, item: item ? field(item, inner) : content(child, inner) }
      }
      const [key, value, extra] = child.children
      if ((annotation === 'MAP' || annotation === 'MAP_KEY_VALUE') && key && !extra) {
        return { kind: 'map', levels: inner, key: field(key, inner), value: value && field(value, inner) }
      }
    }
    refuseRepeatedNames(node, (name) => name)
    return { kind: 'struct', fields: fields(node, levels) }
  }

  const fields = ({ children }: SchemaTree, levels: Levels) =>
    new Map(children.map((child) => [child.element.name, field(child, levels)]))

  refuseRepeatedNames(root, (name) => name.toUpperCase())
  return fields(root, { definition: 0, repetition: 0 })
}

/** In the order of a row group's chunks. */
export function leavesOf(shape: Shape): Leaf[] {
  switch (shape.kind) {
    case 'leaf':
      return [shape.leaf]
    case 'optional':
      return leavesOf(shape.value)
    case 'struct':
      return [...shape.fields.values()].flatMap(leavesOf)
    case 'list':
      return leavesOf(shape.item)
    case 'map':
      return [...leavesOf(shape.key), ...(shape.value ? leavesOf(shape.value) : [])]
  }
}

export function snowflakeType(shape: Shape): string {
  if (shape.kind === 'optional') return snowflakeType(shape.value)
  return shape.kind === 'leaf' ? shape.leaf.scalar.type : 'VARIANT'
}
