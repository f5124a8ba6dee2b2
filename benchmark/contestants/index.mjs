/** Resolves to `{ append(row): Promise, flush(), close() }`. Only the contestant that runs is loaded. */
export const connect = async (contestant, server) => (await import(`./${contestant}.mjs`)).connect(server)

/** Resolves to `{ append(row), waitForFlush() }`, for a program that appends one row in each turn of the event loop. */
export const connectForServer = async (contestant, server, options) =>
  (await import(`./${contestant}.mjs`)).connectForServer(server, options)
