import { version } from '../../../package.json'
import type { NetworkEnvironment } from './messages'

/** It is read here, and not in Rust, because a Worker has its own `process.env`. */
export function describeNetwork(): NetworkEnvironment {
  const { env, platform, arch, versions } = process
  const runtime = versions.bun ? `Bun/${versions.bun}` : `Node.js/${versions.node}`
  return {
    userAgent: `snowfeed/${version} (${platform} ${arch}) ${runtime}`,
    caFiles: [env.SSL_CERT_FILE, env.NODE_EXTRA_CA_CERTS].flatMap((path) => path || []),
    httpsProxy: env.HTTPS_PROXY || env.https_proxy || null,
    allProxy: env.ALL_PROXY || env.all_proxy || null,
    noProxy: env.NO_PROXY || env.no_proxy || null,
  }
}
