// Every name and value reaches SQL through this file. Names come in as Snowflake stores them.

const PLAIN_NAME = /^[A-Z_][A-Z0-9_$]*$/

// Snowflake's reserved words, then words that would be read as syntax or a value in some position. Quoting an
// upper-case name changes nothing, so a word too many is harmless.
const KEYWORDS = new Set(
  `ACCOUNT ALL ALTER AND ANY AS ASOF BETWEEN BY CASE CAST CHECK COLUMN CONNECT CONNECTION CONSTRAINT CREATE CROSS
  CURRENT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DATABASE DELETE DISTINCT DROP ELSE EXISTS FALSE
  FOLLOWING FOR FROM FULL GRANT GROUP GSCLUSTER HAVING ILIKE IN INCREMENT INNER INSERT INTERSECT INTO IS ISSUE JOIN
  LATERAL LEFT LIKE LOCALTIME LOCALTIMESTAMP MATCH_CONDITION MINUS NATURAL NOT NULL OF ON OR ORDER ORGANIZATION QUALIFY
  REGEXP REVOKE RIGHT RLIKE ROW ROWS SAMPLE SCHEMA SELECT SET SOME START TABLE TABLESAMPLE THEN TO TRIGGER TRUE
  TRY_CAST UNION UNIQUE UPDATE USING VALUES VIEW WHEN WHENEVER WHERE WINDOW WITH
  ASC CONNECT_BY_ROOT DEFAULT DESC END EXCEPT FETCH FOREIGN IDENTIFIER IF INDEX INTERVAL LIMIT MATCH_RECOGNIZE OFFSET
  PARTITION PIVOT PRIMARY PRIOR STRICT TOP UNPIVOT`.split(/\s+/),
)

/** One part of a name, in double quotes only if it needs them. */
export function identifier(name: string): string {
  return PLAIN_NAME.test(name) && !KEYWORDS.has(name) ? name : `"${name.replaceAll('"', '""')}"`
}

export const qualifiedName = (parts: readonly string[]): string => parts.map(identifier).join('.')

/** A string constant. In Snowflake a backslash starts an escape, so it is doubled like the quote. */
export const literal = (text: string): string => `'${text.replaceAll('\\', '\\\\').replaceAll("'", "''")}'`

/** One `--` line. Anything that could end the line early, or hide text, becomes a space. */
export const comment = (text: string): string => `-- ${text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, ' ')}`.trimEnd()
