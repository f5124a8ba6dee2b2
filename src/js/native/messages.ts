// Generated from the Rust types by `npm run build:bridge`. Edit those instead.
export type Answer = { "value": JsonValue } | { "error": ErrorData };
export type BinaryFormat = "BASE64" | "HEX" | "UTF-8";
export type ChannelInfo = { id: number, maxAppendBytes: number, };
export type ClickHouseConfig = { url: string, database: string, table: string, username: string | null, password: string | null, settings: { [key in string]: string }, };
export type ColumnSurvey = { filled: number, missing: number, withDigits: number, numbers: NumberSurvey, dates: DateSurvey, };
export type Compression = "zstd" | "gzip" | "none";
export type DateOrder = "dmy" | "mdy" | "ymd";
export type DateSurvey = { count: number, local: number, dotted: number, likeVersions: number, wrongOrders: Array<DateOrder>, doubtfulLine: number | null, shortYearLine: number | null, otherTextLine: number | null, };
export type DecimalMark = "point" | "comma";
export type Defect = { "type": "notUnicode" } | { "type": "tooLarge" } | { "type": "tooDeep" } | { "type": "notAnObject" } | { "type": "unbalanced" } | { "type": "notJson" } | { "type": "cutShort" } | { "type": "openArray" } | { "type": "noRowsAtPath" } | { "type": "brokenWrapper" } | { "type": "badQuotes" } | { "type": "wrongLength", fields: number, } | { "type": "totals" };
export type Dialect = { separator: number, hasQuotes: boolean, isPadded: boolean, };
export type Discovery = { connectionName: string | null, variables: { [key in string]: string }, configDirs: Array<string>, };
export type ErrorCode = "ConfigError" | "InvalidArgument" | "InvalidRequest" | "SfApiUserError" | "AuthTokenError" | "SfApiAuthError" | "ChannelNotFound" | "SfApiNotFoundError" | "ClosedChannelError" | "ClosedClientError" | "InvalidChannelError" | "ReceiverSaturated" | "HttpRetriesExhaustedError" | "SfApiUnexpectedBehaviorError" | "Fatal" | "SpoolError" | "ClickHouseError" | "FileLoadError";
export type ErrorData = { code: ErrorCode, message: string, serverCode: string | null, serverMessage: string | null, requestId: string | null, httpStatus: number | null, outcome: Outcome | null, isRowAtFault: boolean, };
export type FinishedRequest = { destination: 'snowflake' | 'clickhouse' | 'files', table: string, rows: number, bytes: number, status: number | null, attempt: number, duration: number, };
export type Format = { "type": "json", rowsAt: string | null, isLive: boolean, } | { "type": "csv", layout: Layout, readings: Array<Reading>, } | { "type": "csvSurvey", layout: Layout, };
export type HeadRecord = { line: number, lastLine: number, fields: Array<string> | null, };
export type Identity = { method: 'JWT' | 'PAT' | 'OAUTH' | 'SPCS', role: string | null, user: string | null, fingerprint: string | null, };
export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;
export type Layout = { dialect: Dialect, names: Array<string>, width: number, firstLine: number, totalsLine: number | null, };
export type LoadedProfile = { url: string, identity: Identity, origin: string, binaryFormat: BinaryFormat | null, dbName: string | null, schemaName: string | null, };
export type LogData = { level: 'error' | 'warn' | 'info' | 'debug', message: string, fields: Record<string, string | number>, };
export type MarkSurvey = { proofs: number, whole: number, short: number, singleDigits: number, ascending: number, padded: number, };
export type MemoryLimits = { heapBytes: number, containerBytes: number, };
export type Millis = number;
export type NativeEvent = { "type": "answer", call: number, answer: Answer, } | { "type": "report", channel: number, report: RowsReport, } | { "type": "progress", channel: number, progress: Progress, } | { "type": "stopped", channel: number, error: ErrorData, } | { "type": "adopted", channel: number, target: Target | null, } | { "type": "lost", rows: number, error: ErrorData, } | { "type": "upload", id: number, call: UploadCall, } | { "type": "request", request: FinishedRequest, } | { "type": "log", record: LogData, };
export type NativeOptions = { name: string, hasManyTables: boolean, tuning: Tuning, network: NetworkEnvironment, };
export type NetworkEnvironment = { userAgent: string, caFiles: Array<string>, httpsProxy: string | null, allProxy: string | null, noProxy: string | null, };
export type NumberSurvey = { count: number, spaced: number, decorated: number, doubtful: number, doubtfulLine: number | null, malformed: number, firstGroups: [boolean, boolean, boolean], point: MarkSurvey, comma: MarkSurvey, };
export type Outcome = "not-stored" | "unknown" | "spooled";
export type Problem = { table: string | null, errorCode: ErrorCode, message: string, sinceMs: number, };
export type ProfileSource = { profilePath: string | null, discovery: Discovery | null, properties: Record<string, unknown>, workingDir: string, home: string, };
export type Progress = { written: number, accepted: number, settled: number, hasBacklog: boolean, flushes: number, committedOffset: string | null, lastPollError: string | null, isRecovering: boolean, };
export type Reading = { "type": "text" } | { "type": "number", mark: DecimalMark, } | { "type": "date", order: DateOrder | null, firstYear: number, } | { "type": "json" };
export type RowProblem = { defect: Defect, line: number, lastLine: number, fromByte: number | null, textBytes: number, };
export type RowsReport = { start: number, end: number, isAdopted: boolean, requestId: string, retryCount: number, error: ErrorData | null, bodyId: number | null, };
export type SpoolFinding = { "type": "batch", destination: string, rows: number, bytes: number, appendedMs: number, text: string | null, } | { "type": "damage", file: string, rows: number, } | { "type": "setAside", file: string, } | { "type": "deadLetters", file: string, bytes: number, } | { "type": "unreadable", file: string, message: string, };
export type SpoolOptions = { dir: string, maxBytes: number, };
export type Stats = { rowsAppended: number, bytesAppended: number, rowsAcknowledged: number, bytesAcknowledged: number, rowsFailed: number, bytesFailed: number, rowsRejected: number, retries: number, rowsPossiblyDuplicated: number, refusals: number, bufferedBytes: number, spooledBytes: number, oldestPendingRowAgeSeconds: number, ackLatencySecondsSum: number, ackLatencySecondsCount: number, };
export type StatusData = { databaseName: string | null, schemaName: string | null, pipeName: string | null, channelName: string | null, statusCode: string | null, latestCommittedOffsetToken: string | null, rowsInsertedCount: number | null, rowsParsedCount: number | null, rowsErrorCount: number | null, lastErrorOffsetTokenUpperBound: string | null, lastErrorMessage: string | null, serverAvgProcessingLatencyMs: number | null, createdOn: JsonValue, lastErrorTimestamp: JsonValue, };
export type Survey = { rows: number, wrongLengths: number, badQuotes: number, repeatedHeaders: number, totalsLine: number | null, firstTotalsLine: number | null, otherHeaderLine: number | null, joinedRowsLine: number | null, columns: Array<ColumnSurvey>, };
export type Target = { dbName: string, schemaName: string, pipeName: string, tableName: string | null, };
export type Tuning = { compression: Compression, maxInFlightRequests: number, maxBufferedBytes: number, sharedLimits: MemoryLimits | null, spool: SpoolOptions | null, lingerMs: Millis, connectTimeoutMs: Millis, requestTimeoutMs: Millis, retryTimeoutMs: Millis, };
export type UploadCall = { "method": "put", "path": string } | { "method": "remove", "path": string };
export interface Calls {
  StartFiles: { request: { target: Target, dir: string, csvColumns: Array<string> | null, maxRows: number, maxFileBytes: number, }, answer: ChannelInfo }
  OpenNamed: { request: { table: number, name: string, offsetToken: string | null, takesOver: boolean, }, answer: [ChannelInfo, StatusData] }
  DropNamed: { request: { table: number, name: string, }, answer: null }
  SignIn: { request: { isOptional: boolean, }, answer: null }
  FetchBinaryFormat: { request: { table: number, }, answer: null }
  GetElasticStatus: { request: { table: number, }, answer: StatusData }
  GetStatuses: { request: { table: number, names: Array<string>, open: Array<string>, }, answer: Array<[string, StatusData]> }
  Adopt: { request: Record<symbol, never>, answer: null }
  CloseSpool: { request: Record<symbol, never>, answer: null }
  SqlApi: { request: { path: string, body: JsonValue | null, isPoll: boolean, }, answer: [number, JsonValue, number | null] }
  Reach: { request: Record<symbol, never>, answer: string | null }
  FindIngestHost: { request: Record<symbol, never>, answer: string }
}
export interface Queries {
  GetStats: { request: Record<symbol, never>, answer: Stats }
  GetAcknowledgedRows: { request: { table: string, }, answer: number }
  GetHealth: { request: Record<symbol, never>, answer: Array<Problem> }
  ExplainRefusal: { request: { channel: number, bytes: number, }, answer: ErrorData }
  CancelCall: { request: { call: number, }, answer: null }
  StopChannel: { request: { channel: number, code: ErrorCode, message: string, }, answer: null }
  TakeFailedRows: { request: { bodyId: number, isWanted: boolean, }, answer: string | null }
  StartClickHouse: { request: { config: ClickHouseConfig, }, answer: ChannelInfo }
  FinishUpload: { request: { id: number, value: string | null, thrown: string | null, }, answer: null }
  LoadProfile: { request: { source: ProfileSource, defaultApplication: string | null, }, answer: LoadedProfile }
  OpenSnowflakeSpool: { request: { soleTarget: Target | null, formerHost: string | null, adoptsNow: boolean, }, answer: null }
  OpenTable: { request: { target: Target, }, answer: ChannelInfo }
  GetBinaryFormat: { request: { table: number, }, answer: BinaryFormat | null }
  StartInspection: { request: { dir: string, exported: Array<string>, }, answer: null }
  NextFinding: { request: Record<symbol, never>, answer: SpoolFinding | null }
  DescribeDestination: { request: { destination: string, }, answer: [string, string] | null }
}
