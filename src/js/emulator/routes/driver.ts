// Just enough of the protocol of `snowflake-sdk` for PUT and REMOVE. Its errors travel in a 200.
import { randomUUID } from 'node:crypto'
import type { Call } from '../call'
import type { Stage } from '../files/stage'
import type { JsonObject } from '../json'
import { HttpError, type Reply } from '../reply'
import type { Route } from '../route'
import { signIn } from '../sign-in'
import { Reader, SqlError } from '../sql/reader'

const SESSION_TOKEN = randomUUID()
const SESSION_SECONDS = 86_400

const bodyOf = ({ payload }: Call): JsonObject => payload.json() ?? {}
const textOf = (value: unknown) => (typeof value === 'string' ? value : '')
const success = (data: object | null): Reply => ({ status: 200, body: { success: true, code: null, data } })
const failure = (code: string, message: string, data: object = {}): Reply => ({
  status: 200,
  body: { success: false, code, message, data },
})

function readLocation(reader: Reader): string {
  const location = reader.string()
  if (location.startsWith('@')) return location
  throw new SqlError('001003', '42000', 'SQL compilation error:\nA stage location starts with @.')
}

/** The driver does the copying. Every location is the top of the one stage. */
function put(reader: Reader, stage: Stage): object {
  const source = reader.string()
  if (!source.startsWith('file://')) reader.fail()
  readLocation(reader)
  return {
    command: 'UPLOAD',
    src_locations: [source.slice('file://'.length)],
    parallel: 1,
    autoCompress: reader.takeThrough('AUTO_COMPRESS = FALSE') === undefined,
    overwrite: false,
    sourceCompression: 'auto_detect',
    stageInfo: { locationType: 'LOCAL_FS', location: stage.dir },
  }
}

function remove(reader: Reader, stage: Stage): object {
  const name = readLocation(reader).split('/').at(-1) ?? ''
  reader.end()
  const rowset = stage.remove(name) ? [[name, 'removed']] : []
  const rowtype = ['name', 'result'].map((name) => ({ name, type: 'text', nullable: false }))
  return { rowtype, rowset, total: rowset.length, returned: rowset.length, queryResultFormat: 'json' }
}

function run(sqlText: string, stage: Stage): object {
  const reader = new Reader(sqlText)
  if (reader.take('PUT')) return put(reader, stage)
  if (reader.takeAny(['REMOVE', 'RM'])) return remove(reader, stage)
  throw new SqlError('000002', '0A000', 'For a driver, the emulator runs only PUT and REMOVE.')
}

const login: Route = {
  kind: 'other',
  method: 'POST',
  path: /^\/session\/v1\/login-request$/,
  serve(call, { credentials }) {
    const { AUTHENTICATOR, TOKEN } = (bodyOf(call).data ?? {}) as JsonObject
    const headers = {
      authorization: `Bearer ${textOf(TOKEN)}`,
      'x-snowflake-authorization-token-type':
        AUTHENTICATOR === 'SNOWFLAKE_JWT' ? 'KEYPAIR_JWT' : textOf(AUTHENTICATOR) || 'NONE',
    }
    try {
      signIn({ ...call.request, headers }, credentials)
    } catch (error) {
      if (error instanceof HttpError) return failure('390100', error.message)
      throw error
    }
    const lifetimes = { validityInSeconds: SESSION_SECONDS, masterValidityInSeconds: SESSION_SECONDS }
    return success({ token: SESSION_TOKEN, masterToken: SESSION_TOKEN, ...lifetimes, sessionId: 1, parameters: [] })
  },
}

const query: Route = {
  kind: 'sql',
  method: 'POST',
  path: /^\/queries\/v1\/query-request$/,
  serve(call, { loads }) {
    if (call.request.headers.authorization !== `Snowflake Token="${SESSION_TOKEN}"`) {
      return failure('390104', 'User must login again to access the service.')
    }
    try {
      return success({ queryId: randomUUID(), parameters: [], ...run(textOf(bodyOf(call).sqlText), loads.stage) })
    } catch (error) {
      if (error instanceof SqlError) return failure(error.code, error.message, { sqlState: error.sqlState })
      throw error
    }
  },
}

const logout: Route = { kind: 'other', method: 'POST', path: /^\/session$/, serve: () => success(null) }

export const driverRoutes = [login, query, logout]
