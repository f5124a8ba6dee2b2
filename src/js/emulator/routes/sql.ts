import { requireContentType } from '../call'
import { badRequest, HttpError } from '../reply'
import type { Route } from '../route'
import { signIn } from '../sign-in'

const DEFAULT_ROLE = 'ACCOUNTADMIN'

const submit: Route = {
  kind: 'sql',
  method: 'POST',
  path: /^\/api\/v2\/statements\/?$/,
  serve({ request, payload }, { credentials, statements }) {
    signIn(request, credentials)
    requireContentType(request, 'application/json')
    const { statement, role } = payload.json() ?? {}
    if (typeof statement !== 'string') {
      throw badRequest('The body must be a JSON object whose statement is a string.')
    }
    return statements.submit(statement, typeof role === 'string' && role ? role : DEFAULT_ROLE, request.query).answer()
  },
}

const poll: Route = {
  kind: 'sql',
  method: 'GET',
  path: /^\/api\/v2\/statements\/(?<handle>[^/]+)$/,
  serve({ request, params: { handle = '' } }, { credentials, statements }) {
    signIn(request, credentials)
    const execution = statements.find(handle)
    if (!execution) throw new HttpError(422, '000709', `Statement ${handle} not found`)
    return execution.answer(Number(request.query.partition ?? 0))
  },
}

export const sqlRoutes = [submit, poll]
