import { randomBytes } from 'node:crypto'
import { latestNowMs } from './clock'

export const ACCESS_TOKEN_LIFETIME_SECONDS = 600

// Shared by the emulators of a process, like every other credential.
const expiryMsByToken = new Map<string, number>()

/** Issues an OAuth access token, which is opaque and good only on the account URL. */
export function issueAccessToken(): string {
  const token = `emulator-access-${randomBytes(24).toString('base64url')}`
  expiryMsByToken.set(token, latestNowMs() + ACCESS_TOKEN_LIFETIME_SECONDS * 1000)
  return token
}

export function isLiveAccessToken(token: string): boolean {
  return latestNowMs() < (expiryMsByToken.get(token) ?? 0)
}
