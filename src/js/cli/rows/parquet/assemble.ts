// Builds JSON text straight from the columns. No object is made, so digits, odd names and their order survive.
import type { Cursor } from './cursor'
import { check } from './errors'
import { ascii, type Output, viewOf } from './output'
import { type Leaf, leavesOf, type Shape } from './schema'
import { quote } from './text'

/** Writes the next value of a shape. */
type WriteNext = () => void

const COMMA = ascii(',')
const NULL = Buffer.from('null')

const asKey = (json: string) => (json.startsWith('"') ? json : quote(json))

export function assembler(shape: Shape, cursors: Map<Leaf, Cursor>, output: Output): WriteNext {
  const writerOf = (inner: Shape) => assembler(inner, cursors, output)
  if (shape.kind === 'struct') {
    const fields = [...shape.fields].map(([name, field], index) => {
      const prefix = Buffer.from(`${index > 0 ? ',' : '{'}${JSON.stringify(name)}:`)
      return { prefix: viewOf(prefix), length: prefix.length, write: writerOf(field) }
    })
    const ending = Buffer.from(fields.length > 0 ? '}' : '{}')
    return () => {
      for (const { prefix, length, write } of fields) {
        output.copyView(prefix, 0, length)
        write()
      }
      output.copy(ending)
    }
  }

  // Every column under a shape records its nulls and lengths, so the first speaks for all.
  const under = leavesOf(shape).flatMap((leaf) => cursors.get(leaf) ?? [])
  const [first, ...others] = under
  check(first)
  if (shape.kind === 'leaf') return () => first.take(output)

  const { definition, repetition } = shape.levels
  const absent = (json: Buffer) => {
    for (const cursor of under) cursor.skip(definition)
    output.copy(json)
  }
  const repeated = (brackets: Buffer, write: WriteNext) => () => {
    if (first.definition < definition) return absent(brackets)
    output.copy(brackets, 0, 1)
    for (;;) {
      write()
      for (const cursor of others) cursor.checkInStep(first)
      if (first.repetition !== repetition) break
      output.byte(COMMA)
    }
    output.copy(brackets, 1, 2)
  }

  if (shape.kind === 'list') return repeated(Buffer.from('[]'), writerOf(shape.item))
  const writeValue = shape.value ? writerOf(shape.value) : () => output.copy(NULL)
  if (shape.kind === 'optional') return () => (first.definition < definition ? absent(NULL) : writeValue())

  const writeKey = writerOf(shape.key)
  const writeEntry = () => {
    const start = output.length
    writeKey()
    output.text(`${asKey(output.cut(start).toString('latin1'))}:`)
    writeValue()
  }
  return repeated(Buffer.from('{}'), writeEntry)
}
