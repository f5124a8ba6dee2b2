import { verify } from 'node:crypto'
import { isLiveAccessToken } from './access-tokens'
import { readAuthorization } from './authorization'
import { RealDate } from './clock'
import { ACCOUNT, type Credentials, USER } from './credentials'
import { parseJwt } from './jwt'
import { HttpError } from './reply'
import type { RecordedRequest } from './types'

const MAX_JWT_LIFETIME_MS = 3_600_000
const CLOCK_SKEW_MS = 60_000

/** A way to sign in on the account URL, and the form that trades it for a scoped token. */
export interface SignInMethod {
  verify(token: string, credentials: Credentials): void
  grantType: string
  subjectTokenType?: string
}

/** Snowflake's SDK signs in milliseconds. 1e11 is the year 5138 in seconds and 1973 in milliseconds. */
function epochMs(claim: number): number {
  return claim < 1e11 ? claim * 1000 : claim
}

function keyPairJwtDefect(token: string, { publicKey, fingerprint }: Credentials): string | undefined {
  const jwt = parseJwt(token)
  if (!jwt) return 'it is not a JWT'
  if (jwt.header.alg !== 'RS256') return 'alg must be RS256'

  const { sub, iss, iat, exp } = jwt.claims
  const subject = `${ACCOUNT}.${USER}`
  if (sub !== subject) return `sub must be ${subject}`
  if (iss !== `${subject}.${fingerprint}`) return "iss must be sub, a dot and the fingerprint of the user's public key"
  if (!verify('sha256', jwt.signedPart, publicKey, jwt.signature)) return 'the signature does not match'

  if (typeof iat !== 'number' || typeof exp !== 'number') return 'iat and exp must be numbers'
  const defectAt = (nowMs: number) => {
    if (epochMs(iat) > nowMs + CLOCK_SKEW_MS) return 'iat is in the future'
    if (epochMs(exp) > nowMs) return undefined
    return 'it has expired'
  }
  // Under a fake `Date`, native code signs by the real clock, and a client in JavaScript by the fake one.
  const timeDefect = defectAt(Date.now()) && defectAt(RealDate.now())
  if (timeDefect) return timeDefect
  if (epochMs(exp) - epochMs(iat) > MAX_JWT_LIFETIME_MS) return 'exp is more than an hour after iat'
  return undefined
}

const KEY_PAIR: SignInMethod = {
  grantType: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
  verify(token, credentials) {
    const defect = keyPairJwtDefect(token, credentials)
    if (defect) throw new HttpError(401, '390144', `JWT token is invalid: ${defect}.`)
  },
}

const PERSONAL_ACCESS_TOKEN: SignInMethod = {
  grantType: 'urn:ietf:params:oauth:grant-type:token-exchange',
  subjectTokenType: 'programmatic_access_token',
  verify(token, { personalAccessToken }) {
    if (token !== personalAccessToken) throw new HttpError(401, '394400', 'Programmatic access token is invalid.')
  },
}

const OAUTH: SignInMethod = {
  grantType: 'urn:ietf:params:oauth:grant-type:token-exchange',
  subjectTokenType: 'urn:ietf:params:oauth:token-type:access_token',
  verify(token, { spcsToken }) {
    if (token !== spcsToken && !isLiveAccessToken(token))
      throw new HttpError(401, '390303', 'Invalid OAuth access token.')
  },
}

const METHOD_BY_TOKEN_TYPE = new Map([
  ['KEYPAIR_JWT', KEY_PAIR],
  ['PROGRAMMATIC_ACCESS_TOKEN', PERSONAL_ACCESS_TOKEN],
  ['OAUTH', OAUTH],
])

/** Checks a request on the account URL. The token type is optional, so without it the token's shape decides. */
export function signIn(request: RecordedRequest, credentials: Credentials): { method: SignInMethod; token: string } {
  const { token, tokenType } = readAuthorization(request)
  const method = tokenType ? METHOD_BY_TOKEN_TYPE.get(tokenType) : parseJwt(token) ? KEY_PAIR : PERSONAL_ACCESS_TOKEN
  if (!method) {
    const supported = [...METHOD_BY_TOKEN_TYPE.keys()].join(' or ')
    throw new HttpError(401, '390146', `X-Snowflake-Authorization-Token-Type must be ${supported}.`)
  }
  method.verify(token, credentials)
  return { method, token }
}
