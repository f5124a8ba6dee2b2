//! Trusts the bundled roots, the files named by the environment, and the system's roots, all together.

use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::core::secret::shown;

/// Parsing the system's store takes milliseconds, so it waits until a chain that nothing else vouches for.
static SYSTEM: LazyLock<Option<Arc<WebPkiServerVerifier>>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    // With SSL_CERT_FILE set, the loader above reads that file instead of the system's store. On macOS and Windows
    // it offers no other way to that store.
    #[cfg(all(unix, not(target_os = "macos")))]
    for folder in openssl_probe::candidate_cert_dirs() {
        roots.add_parsable_certificates(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
    }
    verifier(roots)
});

pub fn client_config(ca_files: &[String]) -> ClientConfig {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    for path in ca_files {
        add_file(&mut roots, path);
    }
    let first = verifier(roots).expect("the bundled roots are not empty");
    ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SystemFallback(first)))
        .with_no_client_auth()
}

fn add_file(roots: &mut RootCertStore, path: &str) {
    let pem = std::fs::read(path).unwrap_or_default();
    // Each entry is parsed by itself, so that one which has lost its end does not take the next with it.
    let starts = memchr::memmem::find_iter(&pem, b"\n-----BEGIN ").map(|at| at + 1);
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([pem.len()]).collect();
    let entries: Vec<_> = bounds.windows(2).flat_map(|at| CertificateDer::pem_slice_iter(&pem[at[0]..at[1]])).collect();
    let (total, path) = (entries.len(), shown(path));
    match roots.add_parsable_certificates(entries.into_iter().flatten()).0 {
        0 => tracing::warn!(path, "No certificate could be read from SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."),
        added if added < total => tracing::warn!(
            path,
            "Ignoring {} of the {total} certificates in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS, which could not be read.",
            total - added
        ),
        _ => {}
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc does not build against old glibc")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn verifier(roots: RootCertStore) -> Option<Arc<WebPkiServerVerifier>> {
    WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build().ok()
}

/// Runs rustls's full verification against one set of roots and then, if that fails, against the system's.
#[derive(Debug)]
struct SystemFallback(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for SystemFallback {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verify = |roots: &WebPkiServerVerifier| roots.verify_server_cert(leaf, chain, name, ocsp, now);
        verify(&self.0).or_else(|error| match SYSTEM.as_deref().map(verify) {
            // If only the system knows the issuer, only its verdict says what else is wrong.
            Some(verdict) if verdict.is_ok() || error == CertificateError::UnknownIssuer.into() => verdict,
            _ => Err(error),
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
