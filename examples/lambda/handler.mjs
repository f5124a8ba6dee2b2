// An AWS Lambda handler that writes the `rows` of each event to Snowflake.
// Set SNOWFLAKE_PROFILE (the path of a profile.json), SNOWFLAKE_DATABASE, SNOWFLAKE_SCHEMA and SNOWFLAKE_TABLE.
//
// It uses no spool: /tmp goes away with the instance. An invocation succeeds only once its rows are acknowledged, and
// a failed one may have stored some of them, so give each row an id to deduplicate by.
import { createTableClient } from 'snowfeed'

/** Time kept back to report a failure before the platform ends the invocation. */
const MARGIN_MS = 500

/** Outlives the invocation, so that a warm instance does not sign in again. */
let connecting

function getChannel() {
  connecting ??= createTableClient({
    dbName: process.env.SNOWFLAKE_DATABASE,
    schemaName: process.env.SNOWFLAKE_SCHEMA,
    tableName: process.env.SNOWFLAKE_TABLE,
    profilePath: process.env.SNOWFLAKE_PROFILE,
  })
    .then((client) => client.getElasticChannel())
    .catch((error) => {
      // A kept rejection would fail every later invocation of this instance.
      connecting = undefined
      throw error
    })
  return connecting
}

async function store(rows) {
  const channel = await getChannel()
  await channel.appendRowsWithWait(rows)
}

export async function handler({ rows }, context) {
  if (Array.isArray(rows) && rows.length === 0) return { stored: 0 }
  let timer
  const outOfTime = new Promise((_, reject) => {
    const fail = () => reject(new Error('Out of time before Snowflake acknowledged the rows. They may still land.'))
    timer = setTimeout(fail, Math.max(0, context.getRemainingTimeInMillis() - MARGIN_MS))
  })
  try {
    await Promise.race([store(rows), outOfTime])
    return { stored: rows.length }
  } finally {
    clearTimeout(timer)
  }
}
