//! TLS by libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, most of which tokio-postgres does not know.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use eltra_connector::{Class, Error, Result};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub(crate) struct Tls {
    mode: Mode,
    files: HashMap<String, String>,
}

impl Tls {
    /// Splits a URL into its TLS parameters and the rest.
    pub(crate) fn take_from(url: &str) -> Result<(String, Self)> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut files, mut others) = (HashMap::new(), Vec::new());
        for parameter in query.split_terminator('&') {
            match parameter.split_once('=').filter(|(key, _)| PARAMETERS.contains(key)) {
                Some((key, value)) => {
                    drop(files.insert(key.into(), percent_decode_str(value).decode_utf8_lossy().into()))
                }
                None => others.push(parameter),
            }
        }
        let given: Option<String> = files.remove("sslmode");
        let mode = match (given.as_deref(), files.contains_key("sslrootcert")) {
            (Some("disable"), _) => Mode::Disable,
            (Some("allow" | "prefer"), _) | (None, false) => Mode::Prefer,
            (Some("require"), false) => Mode::Require,
            (Some("require"), true) | (Some("verify-ca"), _) => Mode::VerifyCa,
            (Some("verify-full"), _) | (None, true) => Mode::VerifyFull,
            (Some(other), _) => {
                let error = Error::new(Class::Connection, format!("`{other}` is not an sslmode"));
                return Err(error.with_fix("use disable, prefer, require, verify-ca or verify-full"));
            }
        };
        let rest = if others.is_empty() { base.into() } else { format!("{base}?{}", others.join("&")) };
        Ok((rest, Self { mode, files }))
    }

    pub(crate) fn negotiation(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        }
    }

    pub(crate) fn connector(&self, directory: &Path) -> Result<MakeRustlsConnect> {
        let invalid = |why: &dyn std::fmt::Display| Error::new(Class::Connection, format!("cannot set up TLS: {why}"));
        let unreadable = |file: &str, why| invalid(&format!("{file}: {why}"));
        let certificates = |file: &str| {
            let read =
                CertificateDer::pem_file_iter(directory.join(file)).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            read.map_err(|why| unreadable(file, why))
        };
        let trusted = match self.files.get("sslrootcert").map(String::as_str) {
            _ if self.mode < Mode::VerifyCa => Vec::new(),
            None | Some("system") => rustls_native_certs::load_native_certs().certs,
            Some(file) => certificates(file)?,
        };
        #[expect(
            deprecated,
            reason = "the other provider is a large C library, and adds only post-quantum key exchange"
        )]
        let provider = Arc::new(ring::default_provider());
        let verifier = Verifier { mode: self.mode, trusted, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder =
            builder.map_err(|why| invalid(&why))?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (self.files.get("sslcert"), self.files.get("sslkey")) {
            (Some(chain), Some(file)) => {
                let key = PrivateKeyDer::from_pem_file(directory.join(file)).map_err(|why| unreadable(file, why))?;
                builder.with_client_auth_cert(certificates(chain)?, key).map_err(|why| invalid(&why))?
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err(invalid(&"sslcert and sslkey go together")),
        };
        Ok(MakeRustlsConnect::new(config))
    }
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    mode: Mode,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate may be its own root, which libpq accepts and a chain check does not.
        if self.mode >= Mode::VerifyCa && !self.trusted.contains(certificate) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.trusted.iter().cloned());
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }
        if self.mode == Mode::VerifyFull {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
