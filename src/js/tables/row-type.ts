// Reads columns' types for the compiler, as `column-type.ts` does at run time.

import type { TypeNames } from './column-type'

/** A `Long`, or an instance of a decimal class such as decimal.js, big.js or BSON's `Decimal128`. */
type NumberObject =
  { low: number; high: number } | { toFixed(...digits: never[]): string } | { readonly _bsontype: 'Decimal128' }

type Numeric = number | bigint | `${number}` | NumberObject

type TemporalValue<Kind extends string> = { readonly [Symbol.toStringTag]: `Temporal.${Kind}` }

/** A number is milliseconds since 1970. */
type Moment = Date | string | number | TemporalValue<'Instant' | 'ZonedDateTime' | 'PlainDateTime' | 'PlainDate'>

type Brackets<Content extends string | number> = `${'' | ' '}(${Content})`

type Sized<Name extends string> = Name | `${Name}${Brackets<number>}`

/** It is `never` for text that is no type. */
type ValueOfType<Type extends string> =
  Type extends Sized<TypeNames['text' | 'character']>
    ? string
    : Type extends
          | Sized<TypeNames['number']>
          | `${TypeNames['number']}${Brackets<`${number},${number}`>}`
          | TypeNames['integer']
      ? Numeric
      : Type extends TypeNames['float']
        ? Numeric | 'NaN' | 'Infinity' | '-Infinity'
        : Type extends Sized<TypeNames['localTimestamp' | 'zonedTimestamp']> | TypeNames['date']
          ? Moment
          : Type extends TypeNames['boolean']
            ? boolean | 0 | 1
            : Type extends Sized<TypeNames['time']>
              ? string | TemporalValue<'PlainTime'>
              : Type extends TypeNames['object']
                ? object | `{${string}}`
                : Type extends TypeNames['array']
                  ? readonly unknown[] | ReadonlySet<unknown> | NodeJS.TypedArray
                  : Type extends Sized<TypeNames['binary']>
                    ? Uint8Array | DataView | ArrayBufferLike
                    : Type extends `VECTOR${Brackets<`${'INT' | 'FLOAT'},${number}`>}`
                      ? readonly number[] | NodeJS.TypedArray
                      : Type extends
                            | TypeNames['variant']
                            | Sized<TypeNames['unchecked']>
                            | `${'ARRAY' | 'OBJECT' | 'MAP'}${Brackets<string>}`
                            | `INTERVAL ${'YEAR' | 'MONTH' | 'DAY' | 'HOUR' | 'MINUTE' | 'SECOND'}${string}`
                        ? NonNullable<unknown>
                        : never

type Before<Text extends string, Clause extends string> = Text extends `${infer Head} ${Clause}` ? Head : Text

type BeforeDefault<Ddl extends string> = Before<
  Before<Before<Ddl, `DEFAULT ${string}`>, `AUTOINCREMENT${string}`>,
  `IDENTITY${string}`
>

type TypeOf<Ddl extends string> = Before<Before<Before<BeforeDefault<Ddl>, `COLLATE '${string}`>, 'NOT NULL'>, 'NULL'>

type IsNotNull<Ddl extends string> = Ddl extends `${string} NOT NULL`
  ? true
  : BeforeDefault<Ddl> extends `${string} NOT NULL${'' | ` COLLATE ${string}`}`
    ? true
    : false

type IsRequired<Ddl extends string> = Ddl extends BeforeDefault<Ddl> | `${string} DEFAULT NULL${'' | ' NOT NULL'}`
  ? IsNotNull<Ddl>
  : false

/** A type that is only known to be a string takes any value. */
type ValueOf<Ddl extends string> = string extends Ddl
  ? unknown
  : ValueOfType<TypeOf<Uppercase<Ddl>>> | (IsNotNull<Uppercase<Ddl>> extends true ? never : null)

type Unescaped<Name extends string> = Name extends `${infer Head}""${infer Rest}` ? `${Head}"${Unescaped<Rest>}` : Name

/** The key that rows use for a column. */
export type KeyOf<Name> = Name extends `"${infer Exact}"` ? Unescaped<Exact> : Name

type Flat<Members> = { [Key in keyof Members]: Members[Key] } & {}

/** Each column's type as it was written, unless that is no type. The compiler then shows this text. */
export type Checked<Columns> = {
  readonly [Name in keyof Columns]: Columns[Name] extends string
    ? string extends Columns[Name]
      ? string
      : [ValueOfType<TypeOf<Uppercase<Columns[Name]>>>] extends [never]
        ? 'a Snowflake type, such as VARCHAR, NUMBER(10,2) or TIMESTAMP_NTZ NOT NULL'
        : string
    : string
}

export type RowOfColumns<Columns, UnknownKeys> = Flat<
  {
    -readonly [Name in keyof Columns as IsRequired<Uppercase<Columns[Name] & string>> extends true
      ? KeyOf<Name>
      : never]: ValueOf<Columns[Name] & string>
  } & {
    -readonly [Name in keyof Columns as IsRequired<Uppercase<Columns[Name] & string>> extends true
      ? never
      : KeyOf<Name>]?: ValueOf<Columns[Name] & string> | undefined
  } & (UnknownKeys extends 'keep' ? { [key: string]: unknown } : unknown)
>
