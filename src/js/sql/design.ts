export type ColumnType =
  'STRING' | 'NUMBER(38, 0)' | 'FLOAT' | 'BOOLEAN' | 'DATE' | 'TIMESTAMP_TZ' | 'TIMESTAMP_NTZ' | 'VARIANT'

export interface Column {
  /** As Snowflake stores it. */
  name: string
  type: ColumnType
}

/** The column that says when an event happened: the first timestamp, or else the first date. */
export const timeColumnOf = (columns: Column[]): Column | undefined =>
  columns.find(({ type }) => type.startsWith('TIMESTAMP')) ?? columns.find(({ type }) => type === 'DATE')

/** A query over the deduplicated rows. */
export interface Analysis {
  kind: 'DYNAMIC TABLE' | 'VIEW'
  /** Follows the table's name in the object's name. */
  suffix: string
  about: string
  query(source: string): string
}

/** What a template or a sample says about the table. */
export interface TableDesign {
  columns: Column[]
  /** The column that holds the event id. Without one there is no deduplication, and so no analyses. */
  key: string | null
  analyses: Analysis[]
}
