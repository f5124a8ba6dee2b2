// An AWS Lambda handler that writes the `rows` of each event to Snowflake.
// Set SNOWFLAKE_DATABASE, SNOWFLAKE_SCHEMA and SNOWFLAKE_TABLE. To sign in, set SNOWFLAKE_ACCOUNT, SNOWFLAKE_USER and
// SNOWFLAKE_PRIVATE_KEY, or else SNOWFLAKE_PROFILE, the path of a profile.json.
//
// It uses no spool: /tmp goes away with the instance. An invocation succeeds only once its rows are acknowledged, and
// a failed one may have stored some of them, so give each row an id to deduplicate by.
import { connect } from 'snowfeed'

/** Time kept back to report a failure before the platform ends the invocation. */
const MARGIN_MS = 500

// It outlives the invocation, so a warm instance does not sign in again. A failed sign-in is tried again by itself.
const table = connect().table(process.env.SNOWFLAKE_TABLE)

export async function handler({ rows }, context) {
  if (Array.isArray(rows) && rows.length === 0) return { stored: 0 }
  let timer
  const outOfTime = new Promise((_, reject) => {
    const fail = () => reject(new Error('Out of time before Snowflake acknowledged the rows. They may still land.'))
    timer = setTimeout(fail, Math.max(0, context.getRemainingTimeInMillis() - MARGIN_MS))
  })
  try {
    await Promise.race([table.appendRowsWithWait(rows), outOfTime])
    return { stored: rows.length }
  } finally {
    clearTimeout(timer)
  }
}
