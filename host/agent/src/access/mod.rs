//! Who is asking: tokens, passwords, and the directory.

mod directory;
mod throttle;

use std::net::IpAddr;
use std::sync::LazyLock;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use chrono::{TimeDelta, Utc};
use eltra_project::Environment;
use eltra_repository::{Grantee, NewToken, Role};
use tokio::sync::Semaphore;

pub(crate) use self::throttle::Throttle;
use crate::{Agent, Refusal, Result, log};

/// How long a browser stays signed in.
pub const SIGNED_IN_FOR: TimeDelta = TimeDelta::hours(12);
pub const SHORTEST_PASSWORD: usize = 8;
const LONGEST_NAME: usize = 100;

/// Each takes 19 MiB.
static HASHING: Semaphore = Semaphore::const_new(2);

/// Only a token or a cookie that was checked gives one.
#[derive(Clone)]
#[non_exhaustive]
pub struct Caller {
    pub name: String,
    pub role: Role,
}

impl Caller {
    pub fn require(&self, role: Role) -> Result<()> {
        let message =
            || format!("this takes the role {}, and `{}` has the role {}", role.word(), self.name, self.role.word());
        if self.role >= role { Ok(()) } else { Err(Refusal::failed("forbidden", message())) }
    }
}

/// A user's name as it is kept. It has no space, so it is never taken for a schedule's.
pub fn user_name(written: &str) -> Result<String> {
    let (name, is_plain) =
        (written.trim().to_lowercase(), |letter: char| letter.is_alphanumeric() || "._-@".contains(letter));
    let unfit = || {
        Refusal::invalid(
            "usage",
            format!("a user's name is up to {LONGEST_NAME} letters, digits, `.`, `_`, `-` and `@`"),
        )
    };
    ((1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_plain)).then_some(name).ok_or_else(unfit)
}

/// Gives a new token, and the digest that is kept in its place.
pub fn new_token() -> (String, String) {
    let token = format!("eltra_{}", hex::encode(random::<32>()));
    (token.clone(), digest(&token))
}

pub(crate) fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

fn digest(token: &str) -> String {
    eltra_plugins::digest(token.as_bytes())
}

pub fn hash_password(password: &str) -> Result<String> {
    if password.chars().count() < SHORTEST_PASSWORD {
        return Err(Refusal::invalid("usage", format!("a password must have at least {SHORTEST_PASSWORD} characters")));
    }
    let hash = Argon2::default().hash_password(password.as_bytes());
    hash.map(|hash| hash.to_string()).map_err(|error| Refusal::failed("agent", error.to_string()))
}

/// It takes as long with no hash, so that the time does not tell who has an account.
async fn is_password(password: String, hash: Option<String>) -> bool {
    static DECOY: LazyLock<String> = LazyLock::new(|| hash_password(&new_token().0).unwrap_or_default());
    let turn = HASHING.acquire().await;
    let verify = move || {
        let parsed = PasswordHash::new(hash.as_ref().unwrap_or(&DECOY));
        let is_right = parsed.is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok());
        drop(turn);
        is_right
    };
    tokio::task::spawn_blocking(verify).await.unwrap_or(false)
}

impl Agent {
    /// From the header `authorization`.
    pub(crate) async fn bearer(&self, header: Option<&[u8]>) -> Result<Caller> {
        let parts = header.and_then(|header| str::from_utf8(header).ok()?.split_once(' '));
        let token = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        self.caller(token, false).await
    }

    pub async fn caller(&self, token: Option<&str>, is_browser: bool) -> Result<Caller> {
        let unknown =
            || Refusal::failed("unauthenticated", "this takes a valid token; `eltra token create USER` makes one");
        let digest = digest(token.ok_or_else(unknown)?);
        let grantee = self.ask(async move |repository| Ok(repository.grantee(&digest, is_browser).await?)).await?;
        grantee.map(|Grantee { name, role }| Caller { name, role }).ok_or_else(unknown)
    }

    /// Gives the token for a browser's cookie.
    pub async fn sign_in(&self, name: &str, password: &str, from: IpAddr) -> Result<String> {
        let wrong = || Refusal::failed("unauthenticated", "the name or the password is wrong");
        let name = user_name(name).map_err(|_| wrong())?;
        self.throttle.admit(&name, from)?;
        let sought = name.clone();
        let account = self.ask(async move |repository| Ok(repository.accounts(Some(&sought)).await?.pop())).await?;
        // A local account is never the directory's to give.
        let (is_right, role) = match self
            .settings()
            .inspect_err(|fault| log(fault))
            .ok()
            .and_then(|settings| settings.agent.ldap)
            .filter(|_| account.is_none())
        {
            Some(ldap) => {
                let role = directory::role_of(
                    &ldap,
                    (&name, password),
                    &self.options.root,
                    &Environment::of(&self.options.root)?,
                )
                .await;
                let away = |why| {
                    log(format!("cannot ask the directory: {why}"));
                    Refusal::failed("directory", "the directory cannot be asked; the agent's log says why")
                };
                role.map(|role| (role.is_some(), role)).map_err(away)?
            }
            None => (is_password(password.into(), account.and_then(|account| account.password)).await, None),
        };
        if !is_right {
            // What was typed for a name may be a password.
            log(format!("a sign-in from {from} has failed"));
            return Err(wrong());
        }
        self.throttle.forgive(&name, from);
        let (token, digest) = new_token();
        let keep = self.ask(async move |repository| {
            let (label, expires) = (&format!("a browser at {from}"), Some(Utc::now() + SIGNED_IN_FOR));
            repository
                .add_token(NewToken { digest: &digest, holder: &name, role, label, is_browser: true, expires })
                .await?;
            Ok(repository.record(&name, &format!("signed in from {from}")).await?)
        });
        keep.await.map(|()| token)
    }

    pub async fn sign_out(&self, token: &str) -> Result<()> {
        let digest = digest(token);
        self.ask(async move |repository| Ok(repository.revoke_digest(&digest).await.map(drop)?)).await
    }
}
