// Node can read X.509 but not write it, so this spells out the little DER that a test CA needs.
import { generateKeyPairSync, randomBytes, sign, X509Certificate } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { temporaryDirectory } from './setup.mjs'

const DAY_MS = 86_400_000

function der(tag, ...parts) {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)))
  const { length } = content
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff]
  return Buffer.concat([Buffer.from([tag, ...size]), content])
}

const sequence = (...parts) => der(0x30, ...parts)
const oid = (hex) => der(0x06, Buffer.from(hex, 'hex'))
const commonName = (text) => sequence(der(0x31, sequence(oid('550403'), der(0x0c, text))))
const utcTime = (ms) => der(0x17, `${new Date(ms).toISOString().replace(/\D/g, '').slice(2, 14)}Z`)
const TRUE = der(0x01, [0xff])
const ECDSA_WITH_SHA256 = sequence(oid('2a8648ce3d040302'))
const IS_A_CA = sequence(oid('551d13'), TRUE, der(0x04, sequence(TRUE)))
const altName = (host) => (host === '127.0.0.1' ? der(0x87, [127, 0, 0, 1]) : der(0x82, host))
const altNames = (hosts) => sequence(oid('551d11'), der(0x04, sequence(...hosts.map(altName))))

function party(name) {
  return { name: commonName(name), ...generateKeyPairSync('ec', { namedCurve: 'P-256' }) }
}

function certify(subject, issuer, extension) {
  const body = sequence(
    der(0xa0, der(0x02, [2])),
    der(0x02, [1], randomBytes(8)),
    ECDSA_WITH_SHA256,
    issuer.name,
    sequence(utcTime(Date.now() - DAY_MS), utcTime(Date.now() + DAY_MS)),
    subject.name,
    subject.publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(extension)),
  )
  const signature = der(0x03, [0], sign('sha256', body, issuer.privateKey))
  return new X509Certificate(sequence(body, ECDSA_WITH_SHA256, signature)).toString()
}

/** A new CA in `caFile`, and the TLS options of a server that it certifies for `hosts`. */
export function privateCa(t, hosts) {
  const ca = party(`Test CA ${randomBytes(4).toString('hex')}`)
  const server = party('Test server')
  const caFile = join(temporaryDirectory(t), 'ca.pem')
  writeFileSync(caFile, certify(ca, ca, IS_A_CA))
  const key = server.privateKey.export({ type: 'pkcs8', format: 'pem' })
  return { caFile, tls: { key, cert: certify(server, ca, altNames(hosts)) } }
}
