import { createRequire } from 'node:module'

// An `import` would first scan the compiler's 9 MB for the names that it exports.
export const ts = createRequire(import.meta.url)('typescript')
