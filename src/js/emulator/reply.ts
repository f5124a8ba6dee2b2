export interface Reply {
  status: number
  /** A string or a Buffer goes as it is, an object as JSON. */
  body: string | object
  headers?: Record<string, string>
}

/** An error answer. Its message never quotes a credential or a row. */
export class HttpError extends Error {
  readonly reply: Reply

  constructor(status: number, code: string, message: string) {
    super(message)
    this.reply = { status, body: { code, message } }
  }
}

export function badRequest(message: string): HttpError {
  return new HttpError(400, 'INVALID_REQUEST', message)
}
