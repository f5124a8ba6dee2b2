/** Resolves to `{ append(row): Promise, flush(), close() }`. Only the contestant that runs is loaded. */
export const connect = async (contestant, server) => (await import(`./${contestant}.mjs`)).connect(server)
