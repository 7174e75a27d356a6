//! Signs a plugin with an SSH key, in the format of `ssh-keygen -Y sign`.

use std::path::Path;

use eltra_project::{Diagnostic, Located};
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::package::{SIGNATURE, section, with_section};
use crate::{Result, failed};

/// Keeps a signature that was made for anything else from counting.
const NAMESPACE: &str = "eltra-plugin";
const PASSPHRASE: &str = "ELTRA_KEY_PASSPHRASE";

/// In place of any signature that it has.
pub fn sign(component: &[u8], key: &Path) -> Result<Vec<u8>> {
    let unfit =
        |error: ssh_key::Error| Diagnostic::invalid("key", format!("cannot sign with {}: {error}", key.display()));
    let mut private = PrivateKey::read_openssh_file(key)
        .map_err(|error| unfit(error).with_fix("name a private key, such as `ssh-keygen -t ed25519` makes"))?;
    if private.is_encrypted() {
        let unlocked = private.decrypt(std::env::var(PASSPHRASE).unwrap_or_default());
        private = unlocked.map_err(|error| unfit(error).with_fix(format!("put its passphrase in {PASSPHRASE}")))?;
    }
    let bare = section(component, SIGNATURE)?.filter(|old| old.is_last).map_or(component, |old| old.before);
    let signature =
        private.sign(NAMESPACE, HashAlg::Sha256, bare).and_then(|signature| signature.to_pem(LineEnding::LF));
    Ok(with_section(bare.into(), SIGNATURE, signature.map_err(unfit)?.as_bytes()))
}

/// `None` if it has no signature. One that does not hold is an error.
pub(crate) fn signer(component: &[u8]) -> Result<Option<PublicKey>> {
    let Some(section) = section(component, SIGNATURE)? else { return Ok(None) };
    let signature = SshSig::from_pem(section.data).ok().filter(|_| section.is_last);
    let key = signature.and_then(|signature| {
        let key = PublicKey::from(signature.public_key().clone());
        key.verify(NAMESPACE, section.before, &signature).is_ok().then_some(key)
    });
    key.map(Some).ok_or_else(|| Diagnostic::failed("untrusted", "the plugin was changed after it was signed"))
}

pub(crate) fn check_trust(component: &[u8], trusted: &[Located<String>]) -> Result<()> {
    let Some(first) = trusted.first() else { return Ok(()) };
    let parse = |text: &Located<String>| {
        let unfit = |_| Diagnostic::invalid("key", "a trusted key must be the line of a `.pub` file").at(&text.span);
        PublicKey::from_openssh(text.trim()).map_err(unfit)
    };
    let keys: Vec<PublicKey> = trusted.iter().map(parse).collect::<Result<_>>()?;
    let why = match signer(component)? {
        Some(signer) if keys.iter().any(|key| key.key_data() == signer.key_data()) => return Ok(()),
        Some(signer) => format!("is signed by a key that the project does not trust: {}", spelt(&signer)?),
        None => "is not signed, and the project has `trusted_keys`".into(),
    };
    Err(Diagnostic::failed("untrusted", format!("the plugin {why}")).at(&first.span))
}

pub(crate) fn spelt(key: &PublicKey) -> Result<String> {
    key.to_openssh().map_err(|error| failed(error.to_string()))
}
