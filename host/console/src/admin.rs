//! Who may use the agent, and what they have done.

use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use eltra_repository::{Account, Activity, Role, Token};

use crate::frame::{Frame, rendered};
use crate::show::Moment;

const LATEST: u32 = 100;

#[derive(Template)]
#[template(path = "users.html")]
struct Users<'f> {
    frame: &'f Frame,
    accounts: Vec<Account>,
    tokens: Vec<Token>,
    activity: Vec<Activity>,
}

pub(crate) async fn users(frame: Frame) -> Response {
    let page = async {
        frame.caller.require(Role::Admin)?;
        let find = frame.agent.ask(async |repository| {
            Ok((repository.accounts(None).await?, repository.tokens().await?, repository.activity(LATEST).await?))
        });
        let (accounts, tokens, activity) = find.await?;
        Ok(rendered(Users { frame: &frame, accounts, tokens, activity }))
    };
    frame.answer(page).await
}

pub(crate) async fn revoke(frame: Frame, Path(id): Path<u64>) -> Response {
    let revoke = async {
        frame.caller.require(Role::Admin)?;
        let who = frame.caller.name.clone();
        let revoke = frame.agent.ask(async move |repository| {
            if repository.revoke_token(id).await? {
                repository.record(&who, &format!("revoked token {id}")).await?;
            }
            Ok(())
        });
        revoke.await.map(|()| Redirect::to("/users").into_response())
    };
    frame.answer(revoke).await
}
