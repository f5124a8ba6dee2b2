import type { ColumnType, TableDesign } from '../../sql/design'

/** A property of the producer's rows. */
export interface Field {
  /** As the rows spell it. */
  name: string
  /** A TypeScript type. */
  type: string
  columnType: ColumnType
  isOptional: boolean
  /** A JavaScript expression for a made-up value, or nothing to leave the field out of the example. */
  example?: string
}

/** The table and the rows that feed it. */
export interface Source {
  tableName: string
  design: TableDesign
  fields: Field[]
  /** What the user should know about the choices made. */
  notes: string[]
}
