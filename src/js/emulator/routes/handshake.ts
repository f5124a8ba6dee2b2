import { requireContentType } from '../call'
import { badRequest } from '../reply'
import type { Route } from '../route'
import { signIn } from '../sign-in'

// Wider than the ingest host, so that a fault on the hostname call can move a client to another emulator.
const SCOPE = /^(127\.0\.0\.1|localhost)(:\d+)?( session:role:.+)?$/

const hostname: Route = {
  kind: 'hostname',
  method: 'GET',
  path: /^\/v2\/streaming\/hostname$/,
  serve({ request }, { credentials, hosts }) {
    signIn(request, credentials)
    return { status: 200, body: hosts.ingestHost }
  },
}

const scopedToken: Route = {
  kind: 'token',
  method: 'POST',
  path: /^\/oauth\/token$/,
  serve({ request, payload }, { credentials, tokens }) {
    const { method, token } = signIn(request, credentials)
    requireContentType(request, 'application/x-www-form-urlencoded')
    const form = new URLSearchParams(payload.text())
    if (form.get('grant_type') !== method.grantType) throw badRequest(`grant_type must be ${method.grantType}.`)
    if (method.subjectTokenType) {
      if (form.get('subject_token_type') !== method.subjectTokenType) {
        throw badRequest(`subject_token_type must be ${method.subjectTokenType}.`)
      }
      if ((form.get('subject_token') ?? token) !== token) throw badRequest('subject_token must be the bearer token.')
    }
    const scope = form.get('scope') ?? ''
    if (!SCOPE.test(scope)) throw badRequest('scope must be the ingest host, then optionally session:role:<role>.')
    // The service labels this bare text as JSON.
    return { status: 200, body: tokens.issue(scope), headers: { 'content-type': 'application/json' } }
  },
}

export const handshakeRoutes = [hostname, scopedToken]
