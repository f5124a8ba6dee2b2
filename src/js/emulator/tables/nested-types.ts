import { parseObject } from '../json'
import { type ColumnType, cannotCast, type Stored } from './column-type'
import { readObject, textOf } from './json-text'

const asSent = (json: string): Stored => ({ value: JSON.parse(json), cell: json })

const NESTED = { family: 'json', readsCsvAsJson: true } as const

export const VARIANT: ColumnType = { ...NESTED, name: 'VARIANT', keepsJsonNull: true, store: asSent }

/** A column that schema evolution added. Its type is not inferred, so it changes no value. */
export const EVOLVED: ColumnType = { ...VARIANT, readsCsvAsJson: false }

export const OBJECT: ColumnType = {
  ...NESTED,
  name: 'OBJECT',
  store(json) {
    if (json.startsWith('{')) return asSent(json)
    const text = textOf(json)
    if (parseObject(text) && readObject(text).repeatedKey === undefined) return asSent(text)
    throw cannotCast(json, 'OBJECT')
  },
}

export const ARRAY: ColumnType = {
  ...NESTED,
  name: 'ARRAY',
  store: (json) => asSent(json.startsWith('[') ? json : `[${json}]`),
}

export function vectorType(element: 'INT' | 'FLOAT', length: number): ColumnType {
  const name = `VECTOR(${element}, ${length})`
  const fits = (item: unknown) => typeof item === 'number' && (element === 'FLOAT' || item === (item | 0))
  return {
    ...NESTED,
    name,
    store(json) {
      const stored = asSent(json)
      if (Array.isArray(stored.value) && stored.value.length === length && stored.value.every(fits)) return stored
      throw cannotCast(json, name)
    },
  }
}

export const uncheckedType = (name: string): ColumnType => ({
  name,
  family: 'other',
  store: (json) => ({ value: JSON.parse(json), cell: textOf(json) }),
})
