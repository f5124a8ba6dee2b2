import { ACCESS_TOKEN_LIFETIME_SECONDS, issueAccessToken } from '../access-tokens'
import { requireContentType } from '../call'
import { OAUTH_CLIENT_ID } from '../credentials'
import type { Reply } from '../reply'
import type { Route } from '../route'

const ROLE_SCOPE = /^session:role:.+$/

/** An error in the shape of RFC 6749, section 5.2. */
function oauthError(status: number, error: string, description: string): Reply {
  return { status, body: { error, error_description: description } }
}

/** `id:secret`. Snowflake's SDK sends them as Basic credentials with a refresh token, and in the form without one. */
function clientCredentials(authorization: string | undefined, form: URLSearchParams): string {
  if (authorization === undefined && form.get('grant_type') === 'client_credentials') {
    return `${form.get('client_id')}:${form.get('client_secret')}`
  }
  return Buffer.from(/^Basic +(\S+)$/i.exec(authorization ?? '')?.[1] ?? '', 'base64').toString()
}

const tokenRequest: Route = {
  kind: 'oauth',
  method: 'POST',
  path: /^\/oauth\/token-request$/,
  serve({ request, payload }, { credentials }) {
    requireContentType(request, 'application/x-www-form-urlencoded')
    const form = new URLSearchParams(payload.text())
    if (
      clientCredentials(request.headers.authorization, form) !== `${OAUTH_CLIENT_ID}:${credentials.oauthClientSecret}`
    ) {
      return oauthError(401, 'invalid_client', 'The client id or secret is missing or wrong.')
    }
    const grantType = form.get('grant_type')
    if (grantType !== 'refresh_token' && grantType !== 'client_credentials') {
      return oauthError(400, 'unsupported_grant_type', 'grant_type must be refresh_token or client_credentials.')
    }
    if (grantType === 'refresh_token' && form.get('refresh_token') !== credentials.oauthRefreshToken) {
      return oauthError(400, 'invalid_grant', 'The refresh token is invalid.')
    }
    const scope = form.get('scope')
    if (scope !== null && !ROLE_SCOPE.test(scope)) {
      return oauthError(400, 'invalid_scope', 'scope must be session:role:<role>, or left out.')
    }
    const body = { access_token: issueAccessToken(), token_type: 'Bearer', expires_in: ACCESS_TOKEN_LIFETIME_SECONDS }
    return { status: 200, body }
  },
}

export const oauthRoutes = [tokenRequest]
