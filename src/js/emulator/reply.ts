export interface Reply {
  status: number
  /** A string or a Buffer goes as it is, an object as JSON. */
  body: string | object
  headers?: Record<string, string>
}

/** An error answer. Its message never quotes a credential or a row. */
export class Refusal extends Error {
  readonly reply: Reply

  constructor(status: number, code: string, message: string) {
    super(message)
    this.reply = { status, body: { code, message } }
  }
}

export function badRequest(message: string): Refusal {
  return new Refusal(400, 'INVALID_REQUEST', message)
}
