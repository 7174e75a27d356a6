//! `eltra user`, `eltra token` and `eltra activity`. Whoever can open the repository may use them.

use std::io::IsTerminal;
use std::process::ExitCode;

use chrono::{TimeDelta, Utc};
use eltra_agent::access::{hash_password, new_token, user_name};
use eltra_agent::{Refusal, Result};
use eltra_project::Project;
use eltra_repository::{Account, Activity, NewToken, Repository, Token};
use serde_json::json;

use super::{Outcome, with_repository};
use crate::arguments::{Global, TokenCommand, UserCommand};
use crate::output::{self, print_list, to_the_second};

pub(super) async fn user(global: &Global, command: UserCommand) -> Outcome {
    in_repository(global, async |repository| {
        let (is_done, name, what) = match &command {
            UserCommand::List => {
                let row = |own: &Account| {
                    vec![own.name.clone(), own.role.word().into(), own.password.as_ref().map_or("no", |_| "yes").into()]
                };
                return Ok(print_list(
                    global.json,
                    &repository.accounts(None).await?,
                    &["name", "role", "password"],
                    row,
                )?);
            }
            UserCommand::Add { name, role, password } => {
                let (name, hash) = (user_name(name)?, password.then(new_password).transpose()?);
                if !repository.add_account(&name, *role, hash.as_deref()).await? {
                    return Err(Refusal::invalid("duplicate-name", format!("there is a user `{name}` already")));
                }
                (true, name.clone(), format!("added the {} {name}", role.word()))
            }
            UserCommand::Password { name } => {
                let name = user_name(name)?;
                (
                    repository.set_password(&name, &new_password()?).await?,
                    name.clone(),
                    format!("set the password of {name}"),
                )
            }
            UserCommand::Role { name, role } => {
                let name = user_name(name)?;
                (
                    repository.set_role(&name, *role).await?,
                    name.clone(),
                    format!("gave {name} the role {}", role.word()),
                )
            }
            UserCommand::Remove { name } => {
                let name = user_name(name)?;
                (repository.remove_account(&name).await?, name.clone(), format!("removed {name}"))
            }
        };
        if is_done { report(global, repository, &what).await } else { Err(unknown_user(&name)) }
    })
    .await
}

pub(super) async fn token(global: &Global, command: TokenCommand) -> Outcome {
    in_repository(global, async |repository| match command {
        TokenCommand::Create { user, label, expires } => {
            let (holder, (token, digest)) = (&user_name(&user)?, new_token());
            let expires = expires.and_then(|time| Utc::now().checked_add_signed(TimeDelta::from_std(time).ok()?));
            if !repository
                .add_token(NewToken { digest: &digest, holder, role: None, label: &label, is_browser: false, expires })
                .await?
            {
                return Err(unknown_user(holder));
            }
            repository.record(&who(), &format!("created a token for {holder}")).await?;
            Ok(if global.json { output::print_json(&json!({ "token": token })) } else { output::print(token + "\n") }?)
        }
        TokenCommand::List => {
            let row = |Token { id, user, label, created, expires }: &Token| {
                vec![
                    id.to_string(),
                    user.clone(),
                    label.clone(),
                    to_the_second(*created),
                    expires.map_or("never".into(), to_the_second),
                ]
            };
            Ok(print_list(
                global.json,
                &repository.tokens().await?,
                &["id", "user", "label", "created (UTC)", "expires"],
                row,
            )?)
        }
        TokenCommand::Revoke { id } => match repository.revoke_token(id).await? {
            true => report(global, repository, &format!("revoked token {id}")).await,
            false => Err(Refusal::invalid("unknown-token", format!("there is no token {id}"))),
        },
    })
    .await
}

pub(super) async fn activity(global: &Global, limit: u32) -> Outcome {
    let row = |Activity { moment, who, what }: &Activity| vec![to_the_second(*moment), who.clone(), what.clone()];
    in_repository(global, async |repository| {
        Ok(print_list(global.json, &repository.activity(limit).await?, &["when (UTC)", "who", "what"], row)?)
    })
    .await
}

async fn in_repository(global: &Global, work: impl AsyncFnOnce(&Repository) -> Result<()>) -> Outcome {
    with_repository(&Project::find(global.project.as_deref())?, work).await.map_err(|refusal| refusal.0)?;
    Ok(ExitCode::SUCCESS)
}

async fn report(global: &Global, repository: &Repository, what: &str) -> Result<()> {
    repository.record(&who(), what).await?;
    Ok(if global.json { output::print_json(&json!({ "done": what })) } else { output::print(format!("{what}\n")) }?)
}

fn who() -> String {
    format!("{} at the command line", std::env::var("USER").unwrap_or("someone".into()))
}

fn unknown_user(name: &str) -> Refusal {
    Refusal::invalid("unknown-user", format!("there is no user `{name}`"))
}

/// Gives its hash. It is never an argument, which other processes could see.
fn new_password() -> Result<String> {
    let ask = |prompt: &str| {
        console::Term::stderr().write_str(prompt).and_then(|()| console::Term::stderr().read_secure_line())
    };
    let unread = |error: std::io::Error| Refusal::failed("usage", format!("cannot read the password: {error}"));
    if !std::io::stdin().is_terminal() {
        return hash_password(&std::io::stdin().lines().next().transpose().map_err(unread)?.unwrap_or_default());
    }
    let password = ask("Password: ").map_err(unread)?;
    if ask("Again: ").map_err(unread)? == password {
        hash_password(&password)
    } else {
        Err(Refusal::invalid("usage", "the passwords differ"))
    }
}
