import { randomBytes } from 'node:crypto'
import type { pki as Pki } from 'node-forge'
import { RealDate } from './clock'
import { generateRsaKeys } from './credentials'
import { writeProcessFile } from './process-file'

const DAY_MS = 86_400_000
const ALT_NAME_DNS = 2
const ALT_NAME_IP = 7

// rustls refuses a CA certificate as a server's own, so the chain needs both.
const AUTHORITY_EXTENSIONS = [
  { name: 'basicConstraints', critical: true, cA: true },
  { name: 'keyUsage', critical: true, keyCertSign: true },
  { name: 'subjectKeyIdentifier' },
]
const SERVER_EXTENSIONS = [
  { name: 'basicConstraints', critical: true, cA: false },
  { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
  { name: 'extKeyUsage', serverAuth: true },
  {
    name: 'subjectAltName',
    altNames: [
      { type: ALT_NAME_DNS, value: 'localhost' },
      { type: ALT_NAME_IP, ip: '127.0.0.1' },
    ],
  },
]

export interface Certificates {
  key: string
  cert: string
  caFile: string
}

async function generateKeyPem(): Promise<string> {
  const { privateKey } = await generateRsaKeys()
  return privateKey.export({ type: 'pkcs1', format: 'pem' }).toString()
}

async function generateCertificates(): Promise<Certificates> {
  // Loaded late because only TLS needs it. Not `import()`, which Jest refuses by default.
  const { pki, md } = require('node-forge') as typeof import('node-forge')
  const [authorityKeyPem, serverKeyPem] = await Promise.all([generateKeyPem(), generateKeyPem()])
  const authorityKey = pki.privateKeyFromPem(authorityKeyPem)
  const authorityName = 'snowfeed emulator CA'

  function issue(commonName: string, key: Pki.rsa.PrivateKey, extensions: object[]): Pki.Certificate {
    const certificate = pki.createCertificate()
    certificate.publicKey = pki.setRsaPublicKey(key.n, key.e)
    // The leading byte keeps the DER integer positive and minimal.
    certificate.serialNumber = `01${randomBytes(15).toString('hex')}`
    certificate.validity.notBefore = new RealDate(RealDate.now() - DAY_MS)
    certificate.validity.notAfter = new RealDate(RealDate.now() + 365 * DAY_MS)
    certificate.setSubject([{ name: 'commonName', value: commonName }])
    certificate.setIssuer([{ name: 'commonName', value: authorityName }])
    certificate.setExtensions(extensions)
    certificate.sign(authorityKey, md.sha256.create())
    return certificate
  }

  const authority = issue(authorityName, authorityKey, AUTHORITY_EXTENSIONS)
  const server = issue('localhost', pki.privateKeyFromPem(serverKeyPem), [
    ...SERVER_EXTENSIONS,
    { name: 'authorityKeyIdentifier', keyIdentifier: authority.generateSubjectKeyIdentifier().getBytes() },
  ])
  return {
    key: serverKeyPem,
    cert: pki.certificateToPem(server),
    caFile: writeProcessFile('ca.pem', pki.certificateToPem(authority)),
  }
}

let shared: Promise<Certificates> | undefined

/** One chain per process, so that a client keeps trusting an emulator that restarts. The CA's key is discarded. */
export function processCertificates(): Promise<Certificates> {
  shared ??= generateCertificates()
  return shared
}
