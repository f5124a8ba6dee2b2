import { HttpError } from './reply'
import type { RecordedRequest } from './types'

/** Reads the bearer token, and its type if the client declared one. */
export function readAuthorization({ headers }: RecordedRequest): { token: string; tokenType: string | undefined } {
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1]
  if (!token) throw new HttpError(401, '390101', 'The request needs the header "Authorization: Bearer <token>".')
  return { token, tokenType: headers['x-snowflake-authorization-token-type']?.toUpperCase() }
}
