//! Trusts the bundled roots, the files named by the environment, and the system's roots, all together.

use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::core::secret::shown;

/// Parsing the system's store takes milliseconds, so it waits until a chain that nothing else vouches for.
static SYSTEM: LazyLock<Option<Arc<WebPkiServerVerifier>>> = LazyLock::new(|| {
    let mut certificates = rustls_native_certs::load_native_certs().certs;
    // With SSL_CERT_FILE set, the loader above reads that file instead of the system's store.
    #[cfg(all(unix, not(target_os = "macos")))]
    for folder in openssl_probe::candidate_cert_dirs() {
        certificates.extend(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    verifier(roots)
});

pub fn client_config(ca_files: &[String]) -> ClientConfig {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    for path in ca_files {
        let certificates = CertificateDer::pem_file_iter(path).into_iter().flatten().map_while(Result::ok);
        if roots.add_parsable_certificates(certificates).0 == 0 {
            tracing::warn!(
                path = shown(path),
                "No certificate could be read from SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
            );
        }
    }
    let first = verifier(roots).expect("the bundled roots are not empty");
    ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SystemFallback(first)))
        .with_no_client_auth()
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
        verify(&self.0).or_else(|error| SYSTEM.as_deref().and_then(|roots| verify(roots).ok()).ok_or(error))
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
