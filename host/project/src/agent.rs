//! `[agent]` in `eltra.toml`: the services that an agent calls.

use crate::section::Section;
use crate::{Diagnostic, Environment, Located};

#[derive(Clone, Default)]
pub struct Services {
    pub ldap: Option<Ldap>,
    pub openlineage: Option<OpenLineage>,
}

#[derive(Clone)]
pub struct Ldap {
    pub url: Located<String>,
    /// A user's DN, with [`Ldap::USER`] for the name.
    pub user: String,
    /// The DNs of the groups whose members are viewers, operators and admins.
    pub groups: [Option<String>; 3],
    /// The file of a private authority.
    pub authority: Option<String>,
}

#[derive(Clone)]
pub struct OpenLineage {
    url: Located<String>,
    token: Option<Located<String>>,
    pub namespace: String,
}

impl Services {
    pub(crate) fn parse(section: &mut Section<'_>) -> Self {
        Self { ldap: section.table("ldap", Ldap::parse), openlineage: section.table("openlineage", OpenLineage::parse) }
    }
}

impl Ldap {
    pub const USER: &str = "{user}";

    fn parse(section: &mut Section<'_>) -> Option<Self> {
        let [url, user] = ["url", "user"].map(|key| section.required_text(key));
        let [viewers, operators, admins, authority] =
            ["viewers", "operators", "admins", "ca"].map(|key| section.text(key).map(|text| text.value));
        let (url, user, groups) = (url?, user?, [viewers, operators, admins]);
        let mut refuse = |why: &str| section.faults.push(Diagnostic::invalid("missing-key", why).at(&user.span));
        if !user.contains(Self::USER) {
            refuse("`user` must have `{user}` where the name goes, as in \"uid={user},ou=people,dc=example,dc=com\"");
        }
        if groups.iter().all(Option::is_none) {
            refuse("`ldap` needs a group in `viewers`, `operators` or `admins`");
        }
        Some(Self { url, user: user.value, groups, authority })
    }

    pub fn address(&self, environment: &Environment) -> Result<String, Diagnostic> {
        environment.expand(&self.url)
    }
}

impl OpenLineage {
    fn parse(section: &mut Section<'_>) -> Option<Self> {
        let (url, token, namespace) = (section.required_text("url"), section.text("token"), section.text("namespace"));
        Some(Self { url: url?, token, namespace: namespace.map_or("eltra".into(), |text| text.value) })
    }

    /// The URL and the token.
    pub fn address(&self, environment: &Environment) -> Result<(String, Option<String>), Diagnostic> {
        Ok((environment.expand(&self.url)?, self.token.as_ref().map(|token| environment.expand(token)).transpose()?))
    }
}
