import assert from 'node:assert/strict'
import { connect, defineTable } from 'snowfeed'

assert.throws(() => new Function(''), EvalError)
const { tableName, ...options } = JSON.parse(process.env.CLIENT_OPTIONS)
const connection = connect(options)
const channel = connection.table(defineTable(tableName, { ID: 'INT NOT NULL', AT: 'TIMESTAMP_NTZ' }))
channel.appendRow({ ID: 1, AT: 1e11 })
try {
  channel.appendRow({ ID: 2, AT: 1 })
} catch (error) {
  console.log(error.column)
}
await connection.close()
