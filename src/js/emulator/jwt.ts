import { type JsonObject, parseObject } from './json'

export interface Jwt {
  header: JsonObject
  claims: JsonObject
  signedPart: Buffer
  signature: Buffer
}

const COMPACT_FORM = /^([\w-]+)\.([\w-]+)\.([\w-]+)$/

/** Splits a token without verifying it. */
export function parseJwt(token: string): Jwt | undefined {
  const [, headerPart = '', claimsPart = '', signaturePart = ''] = COMPACT_FORM.exec(token) ?? []
  const header = parseObject(Buffer.from(headerPart, 'base64url').toString())
  const claims = parseObject(Buffer.from(claimsPart, 'base64url').toString())
  if (!header || !claims) return undefined
  const signedPart = Buffer.from(`${headerPart}.${claimsPart}`)
  return { header, claims, signedPart, signature: Buffer.from(signaturePart, 'base64url') }
}

export function writeJwt(alg: string, claims: JsonObject, sign: (signedPart: Buffer) => Buffer): string {
  const parts = [{ alg, typ: 'JWT' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
  const signedPart = parts.join('.')
  return `${signedPart}.${sign(Buffer.from(signedPart)).toString('base64url')}`
}
