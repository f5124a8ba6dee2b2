/** What a Standard Schema's `validate` gives. A message names the column and its type, and never the value. */
export type Validation<Row> =
  | {
      /** The row, unchanged. */
      readonly value: Row
      /** A good row has none. */
      readonly issues?: undefined
    }
  | {
      /** One for each column that does not fit. */
      readonly issues: readonly {
        /** What is wrong. */
        readonly message: string
        /** The column's name, unless the row as a whole is wrong. */
        readonly path?: readonly string[]
      }[]
    }

/** What `defineTable` gives. It is plain data, and a copy made through JSON declares the same table. */
export interface TableDefinition<Row extends object = object> {
  /** As it was given: `TABLE` or `DB.SCHEMA.TABLE`. */
  readonly name: string
  /** Each column's type, as it was given. */
  readonly columns: Readonly<Record<string, string>>
  /** The column that holds the event id, if one was named. */
  readonly key?: string
  /** The column that says when the event happened, if one was named. */
  readonly time?: string
  /** What happens to a key that has no column. */
  readonly unknownKeys: 'refuse' | 'keep'
  /** Makes it a Standard Schema, with which web frameworks validate a request's body. A good row comes back as it is. */
  readonly '~standard': {
    /** The version of the Standard Schema interface. */
    readonly version: 1
    /** The library that made the schema. */
    readonly vendor: 'snowfeed'
    /** Checks a row as an append would. */
    readonly validate: (value: unknown) => Validation<Row>
    /** Only for the compiler, which reads the row's type from it. */
    readonly types?:
      | {
          /** What `validate` accepts. */
          readonly input: Row
          /** What it gives back. */
          readonly output: Row
        }
      | undefined
  }
}

/** The type of a declared table's rows: `RowOf<typeof Orders>`. */
export type RowOf<Table extends TableDefinition> = NonNullable<Table['~standard']['types']>['input']
