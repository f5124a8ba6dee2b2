import { version } from '../../../package.json'

/** What Rust needs to know of the process. It is read here because a Worker has its own `process.env`. */
export function describeEnvironment() {
  const { env, platform, arch, versions } = process
  const runtime = versions.bun ? `Bun/${versions.bun}` : `Node.js/${versions.node}`
  return {
    userAgent: `snowfeed/${version} (${platform} ${arch}) ${runtime}`,
    network: {
      caFiles: [env.SSL_CERT_FILE, env.NODE_EXTRA_CA_CERTS].filter(Boolean),
      httpsProxy: env.HTTPS_PROXY || env.https_proxy || null,
      noProxy: env.NO_PROXY || env.no_proxy || null,
    },
  }
}
