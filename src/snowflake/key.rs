//! Loads an RSA private key in any form that people paste. No error quotes the key or its passphrase.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockDecryptMut, KeyIvInit};
use jsonwebtoken::EncodingKey;
use pkcs1::RsaPrivateKey;
use pkcs8::der::asn1::{BitStringRef, OctetStringRef};
use pkcs8::der::{AnyRef, Decode, Encode, Reader};
use pkcs8::{AlgorithmIdentifierRef, EncryptedPrivateKeyInfo, PrivateKeyInfo, SubjectPublicKeyInfoRef};
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pbe_params::Pkcs12PbeParams;
use ring::digest::{SHA256, digest};

use super::profile::decode_text;
use crate::core::error::Error;

const DER_SEQUENCE: u8 = 0x30;

#[derive(Clone)]
pub struct PrivateKey {
    pub signer: EncodingKey,
    /// As `DESCRIBE USER` shows it in RSA_PUBLIC_KEY_FP.
    pub fingerprint: String,
}

impl PrivateKey {
    pub fn load(source: &[u8], passphrase: Option<&str>) -> Result<Self, Error> {
        let der = if is_der(source) { source.to_vec() } else { unarmor(&decode_text(source))? };
        let der = decrypt(&der, passphrase)?.unwrap_or(der);
        let pkcs1 = match PrivateKeyInfo::from_der(&der) {
            Ok(info) if info.algorithm.oid == pkcs1::ALGORITHM_OID => info.private_key,
            Ok(_) => return Err(bad_key("is not an RSA key. Snowflake needs RSA with at least 2048 bits.")),
            Err(_) => &der,
        };
        let fingerprint = fingerprint(pkcs1).ok_or_else(not_a_key)?;
        ring::signature::RsaKeyPair::from_der(pkcs1)
            .map_err(|cause| bad_key(&format!("cannot sign ({cause}). Use RSA with 2048 to 4096 bits.")))?;
        Ok(Self { signer: EncodingKey::from_rsa_der(pkcs1), fingerprint })
    }
}

fn bad_key(problem: &str) -> Error {
    Error::config(format!("The private key {problem}"))
}

fn not_a_key() -> Error {
    bad_key("is not a whole RSA key in PEM or base64. Check private_key or private_key_file for a cut or a typo.")
}

fn unarmor(text: &str) -> Result<Vec<u8>, Error> {
    if text.contains("Proc-Type:") {
        return Err(bad_key("has legacy PEM encryption. Convert it to PKCS#8: openssl pkcs8 -topk8 -v2 aes256"));
    }
    if text.contains("OPENSSH PRIVATE KEY") {
        return Err(bad_key("is in OpenSSH's format. Convert a copy to PKCS#8: ssh-keygen -p -m PKCS8 -f FILE"));
    }
    let body = match text.split_once("PRIVATE KEY-----") {
        Some((_, rest)) => rest.split('-').next().unwrap_or_default(),
        None if text.contains("PUBLIC KEY-----") => return Err(bad_key("is a public key. Use the private half.")),
        None => text,
    };
    let mut base64 = body.replace("\\n", "").replace("\\r", "");
    base64.retain(|c| !c.is_whitespace() && !matches!(c, '=' | '"' | '\'' | '\u{FEFF}'));
    let bytes = BASE64_STANDARD_NO_PAD.decode(base64).map_err(|_| not_a_key())?;
    // A whole key file is often put into base64 to fit a variable.
    if is_der(&bytes) || bytes.is_empty() { Ok(bytes) } else { unarmor(&decode_text(&bytes)) }
}

fn is_der(bytes: &[u8]) -> bool {
    matches!(bytes, [DER_SEQUENCE, 0x80..=0xFF, ..] | [DER_SEQUENCE, _, 0x02, ..])
}

/// `None` if the key is not encrypted.
fn decrypt(der: &[u8], passphrase: Option<&str>) -> Result<Option<Vec<u8>>, Error> {
    let envelope = AnyRef::from_der(der).and_then(|any| {
        any.sequence(|fields| Ok((fields.decode::<AlgorithmIdentifierRef>()?, fields.decode::<OctetStringRef>()?)))
    });
    let Ok((scheme, ciphertext)) = envelope else { return Ok(None) };
    let passphrase = passphrase.ok_or_else(|| bad_key("is encrypted. Set private_key_passphrase."))?;
    let plain = if scheme.oid == pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC {
        decrypt_pkcs12_triple_des(scheme, ciphertext.as_bytes(), passphrase)
    } else {
        let info =
            EncryptedPrivateKeyInfo::from_der(der).ok().filter(|info| info.encryption_algorithm.pbes2().is_some());
        let info =
            info.ok_or_else(|| bad_key("has an unsupported cipher. Convert it: openssl pkcs8 -topk8 -v2 aes256"))?;
        info.decrypt(passphrase).ok().map(|document| document.as_bytes().to_vec())
    };
    let plain = plain.filter(|plain| PrivateKeyInfo::from_der(plain).is_ok());
    plain.map(Some).ok_or_else(|| bad_key("could not be decrypted: private_key_passphrase is wrong."))
}

/// What `openssl pkcs8 -v1 PBE-SHA1-3DES` and Java's key tools write.
fn decrypt_pkcs12_triple_des(scheme: AlgorithmIdentifierRef, ciphertext: &[u8], passphrase: &str) -> Option<Vec<u8>> {
    let Pkcs12PbeParams { salt, iterations } = scheme.parameters?.decode_as().ok()?;
    let derive = |part, length| derive_key_utf8::<sha1::Sha1>(passphrase, salt.as_bytes(), part, iterations, length);
    let (key, iv) = (derive(Pkcs12KeyType::EncryptionKey, 24).ok()?, derive(Pkcs12KeyType::Iv, 8).ok()?);
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(&key, &iv).ok()?;
    cipher.decrypt_padded_mut::<Pkcs7>(&mut ciphertext.to_vec()).ok().map(<[u8]>::to_vec)
}

fn fingerprint(pkcs1: &[u8]) -> Option<String> {
    let public_key = RsaPrivateKey::from_der(pkcs1).ok()?.public_key().to_der().ok()?;
    let subject_public_key = BitStringRef::from_bytes(&public_key).ok()?;
    let spki = SubjectPublicKeyInfoRef { algorithm: pkcs1::ALGORITHM_ID, subject_public_key }.to_der().ok()?;
    Some(format!("SHA256:{}", BASE64_STANDARD.encode(digest(&SHA256, &spki))))
}
