import { createHmac, randomBytes } from 'node:crypto'
import { readAuthorization } from './authorization'
import { latestNowMs } from './clock'
import { parseJwt, writeJwt } from './jwt'
import { HttpError } from './reply'
import type { RecordedRequest } from './types'

const LIFETIME_SECONDS = 3600

// Shared by the emulators of a process, so that one can play the account URL and another the ingest host.
const signingKey = randomBytes(32)
let lastSerial = 0

function sign(signedPart: Buffer): Buffer {
  return createHmac('sha256', signingKey).update(signedPart).digest()
}

function invalidToken(reason: string): HttpError {
  return new HttpError(401, '390303', `Invalid OAuth access token: ${reason}.`)
}

/** Issues and checks the tokens that the ingest host takes. */
export class ScopedTokens {
  #expiredThroughSerial = 0

  issue(scope: string): string {
    const iat = Math.floor(latestNowMs() / 1000)
    return writeJwt('HS256', { jti: String(++lastSerial), scope, iat, exp: iat + LIFETIME_SECONDS }, sign)
  }

  expireAll(): void {
    this.#expiredThroughSerial = lastSerial
  }

  /** Throws an `HttpError` unless the request bears a live scoped token. */
  check(request: RecordedRequest): void {
    const { token, tokenType = 'OAUTH' } = readAuthorization(request)
    if (tokenType !== 'OAUTH') throw invalidToken('the ingest host takes a scoped token, of type OAUTH')
    const jwt = parseJwt(token)
    if (!jwt?.signature.equals(sign(jwt.signedPart))) throw invalidToken('it did not come from /oauth/token')
    const { jti, exp } = jwt.claims
    if (Number(jti) <= this.#expiredThroughSerial || Number(exp) * 1000 <= latestNowMs()) {
      throw invalidToken('it has expired')
    }
  }
}
