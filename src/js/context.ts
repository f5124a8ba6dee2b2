import { AsyncResource } from 'node:async_hooks'

const root = new AsyncResource('snowfeed')
// This module may itself be loaded in the middle of a request, and Node has no public way to start an empty context.
// A resource keeps its stores under these symbols. If Node renames them, only that one request's stores are kept.
for (const key of Object.getOwnPropertySymbols(root)) {
  if (key.description === 'kResourceStore' || key.description === 'context_frame') Reflect.set(root, key, undefined)
}

/**
 * Runs `work` outside the caller's `AsyncLocalStorage` contexts. Whatever outlives a call starts here, or it would keep
 * that request's store alive, and run other requests' handlers in it.
 */
export function detached<T>(work: () => T): T {
  return root.runInAsyncScope(work)
}
