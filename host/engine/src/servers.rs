//! The connections of one run.

use std::cell::RefCell;
use std::rc::Rc;

use eltra_connector::{Batch, Class, Client, Endpoint, Error, Lookup, Server, Source, Tally, async_trait};
use eltra_project::{Address, Datastore, Diagnostic, Schema};
use eltra_sql::{Atomicity, Column, Table, Technology, fact};
use futures_util::future::join_all;
use tokio::sync::{Mutex, MutexGuard};

use crate::{Engine, Result};

/// The codes of diagnostics that a row, not the statement, may be to blame for.
pub(crate) const BAD_VALUE: &str = "value";
pub(crate) const BROKEN_CONSTRAINT: &str = "constraint";
pub(crate) const MISSING_TABLE: &str = "unknown-table";

/// Knows which connectors there are.
#[async_trait(?Send)]
pub trait Connectors {
    /// Whether [`Connectors::endpoint`] has a connector to try. This opens nothing.
    fn check(&self, address: &Address) -> Result<()>;

    async fn endpoint(&self, address: &Address) -> Result<Endpoint>;

    /// A private database, for a SELECT that has no server to run on.
    fn embedded_engine(&self) -> Address;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Private tables may be made, but nothing is committed.
    Read,
    Write,
    /// Each statement commits itself.
    Autocommit,
}

/// One connection. Servers that are the same place share it, and are equal.
#[derive(Clone)]
pub(crate) struct Link(Rc<Shared>);

struct Shared {
    name: String,
    address: Address,
    /// That one, and any other that has led here.
    addresses: RefCell<Vec<Address>>,
    identity: String,
    technology: Technology,
    access: Access,
    client: Mutex<Client>,
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Link {
    pub(crate) fn server(&self) -> &str {
        &self.0.name
    }

    /// Its URL, less the login.
    pub(crate) fn place(&self) -> String {
        self.0.address.place()
    }

    pub(crate) fn identity(&self) -> &str {
        &self.0.identity
    }

    pub(crate) fn is_at(&self, address: &Address) -> bool {
        self.0.addresses.borrow().contains(address)
    }

    pub(crate) fn technology(&self) -> &Technology {
        &self.0.technology
    }

    pub(crate) fn syntax(&self) -> &str {
        self.technology().facts.get(fact::SYNTAX).unwrap_or_default()
    }

    pub(crate) fn runs_sql(&self) -> bool {
        self.technology().runs_sql()
    }

    /// With no SQL, rows go from one file to another only by two connections.
    fn can_be_shared(&self) -> bool {
        self.runs_sql() || self.0.access == Access::Read
    }

    pub(crate) fn has_transactions(&self) -> bool {
        self.technology().atomicity() == Atomicity::Transaction
    }

    /// Whether a writer has the whole database, and waits for its readers.
    pub(crate) fn has_one_writer(&self) -> bool {
        self.technology().facts.has(fact::ONE_WRITER)
    }

    /// Whether both state this fact, and alike.
    pub(crate) fn shares(&self, other: &Self, key: &str) -> bool {
        let [own, others] = [self, other].map(|link| link.technology().facts.get(key));
        own.is_some() && own == others
    }

    pub(crate) async fn client(&self) -> MutexGuard<'_, Client> {
        self.0.client.lock().await
    }

    pub(crate) async fn call<T>(&self, call: impl AsyncFnOnce(&mut Client) -> Result<T, Error>) -> Result<T> {
        call(&mut *self.client().await).await.map_err(|error| self.fault(error))
    }

    pub(crate) async fn stream(
        &self,
        source: Source,
        columns: Vec<Column>,
        mut take: impl FnMut(Batch) -> Result<()>,
    ) -> Result<Tally> {
        let mut client = self.client().await;
        let mut reading = client.read(source, columns).await.map_err(|error| self.fault(error))?;
        while let Some(batch) = reading.next().await.map_err(|error| self.fault(error))? {
            take(batch)?;
        }
        Ok(reading.tally())
    }

    async fn join_snapshot(self, token: String) -> Result<Self> {
        self.call(async |client| client.join_snapshot(token).await).await.map(|()| self)
    }

    pub(crate) fn fault(&self, error: Error) -> Diagnostic {
        fault(&self.0.name, &self.0.address, error)
    }

    /// Looks up a table that the project names, and offers a near miss if it is not there.
    pub(crate) async fn table(&self, lookup: &Lookup, datastore: &Datastore) -> Result<Table> {
        match self.call(async |client| client.catalog(lookup.clone()).await).await {
            Err(missing) if missing.code == MISSING_TABLE => {
                let tables = self.client().await.list(lookup.schema.clone()).await.unwrap_or_default();
                Err(missing.at(&datastore.span).suggesting(&lookup.name.text, tables))
            }
            found => found,
        }
    }
}

fn fault(server: &str, address: &Address, error: Error) -> Diagnostic {
    let message = error.to_string();
    let fault = match error.class() {
        // Only here might a library repeat the password. Elsewhere, to blot out a common word would give it away.
        Class::Connection => Diagnostic::failed("connection", format!("server `{server}`: {message}"))
            .redacted(address.password.as_slice()),
        Class::Resource if error.place.is_some() => Diagnostic::failed("resource", message),
        Class::Resource => Diagnostic::failed("resource", format!("server `{server}`: {message}")),
        Class::Statement => Diagnostic::failed("statement", message),
        Class::Value => Diagnostic::failed(BAD_VALUE, message),
        Class::Constraint => Diagnostic::failed(BROKEN_CONSTRAINT, message),
        Class::NotFound => Diagnostic::failed(MISSING_TABLE, message),
        Class::Unsupported | Class::Other => Diagnostic::failed("connector", format!("server `{server}`: {message}")),
    };
    error.fix.iter().fold(fault, Diagnostic::with_fix)
}

/// One moment of a server, for several runs to read.
#[derive(Clone)]
pub(crate) struct Snapshot {
    /// Its transaction holds the moment.
    pub(crate) link: Link,
    /// Lets other connections see it. With none, the runs take turns on the link itself.
    pub(crate) token: Option<String>,
}

impl Snapshot {
    pub(crate) async fn of(link: Link) -> Result<Self> {
        let share = async |client: &mut Client| match client.share_snapshot().await {
            Err(error) if error.class() == Class::Unsupported => Ok(None),
            token => token.map(Some),
        };
        Ok(Self { token: link.call(share).await?, link })
    }
}

pub(crate) struct Servers<'a> {
    engine: &'a Engine<'a>,
    links: Vec<Link>,
    /// Those that see an earlier moment, and so serve only who has [joined](Servers::join) it.
    apart: Vec<Link>,
    has_connected: bool,
    embedded: Option<Link>,
    pub(crate) snapshot: Option<Snapshot>,
}

impl<'a> Servers<'a> {
    pub(crate) fn new(engine: &'a Engine<'a>) -> Self {
        Self { engine, links: Vec::new(), apart: Vec::new(), has_connected: false, embedded: None, snapshot: None }
    }

    pub(crate) fn has_connected(&self) -> bool {
        self.has_connected
    }

    /// The first to ask for a place decides the access, so a target is asked for before its sources.
    pub(crate) async fn of(&mut self, schema: &Schema, access: Access) -> Result<Link> {
        let address = schema.server.address(&self.engine.environment)?;
        let snapshot = self.snapshot.clone().filter(|snapshot| snapshot.link.0.name == schema.server.name);
        let is_it = |link: &&Link| {
            link.is_at(&address) && link.can_be_shared() && (snapshot.is_none() || link.0.access == access)
        };
        if let Some(link) = self.links.iter().find(is_it) {
            return Ok(link.clone());
        }
        if let Some(Snapshot { link, token }) = snapshot {
            let Some(token) = token else { return Ok(link) };
            let link = self.begin(self.connect(&schema.server.name, address, access).await?).await?;
            return link.join_snapshot(token).await;
        }
        let link = self.connect(&schema.server.name, address, access).await?;
        let is_twin = |other: &&Link| {
            other.0.identity == link.0.identity && other.technology() == link.technology() && other.can_be_shared()
        };
        if let Some(twin) = self.links.iter().find(is_twin) {
            link.client().await.close().await;
            twin.0.addresses.borrow_mut().push(link.0.address.clone());
            return Ok(twin.clone());
        }
        self.begin(link).await
    }

    /// A connection of its own that sees what the giver of the token sees.
    pub(crate) async fn join(&mut self, schema: &Schema, token: String) -> Result<Link> {
        let link =
            self.connect(&schema.server.name, schema.server.address(&self.engine.environment)?, Access::Read).await?;
        self.apart.push(link.clone());
        link.call(Client::begin).await?;
        link.join_snapshot(token).await
    }

    /// The schema's server if it runs SQL, and else the embedded engine.
    pub(crate) async fn engine_for(&mut self, schema: &Schema, access: Access) -> Result<Link> {
        let own = self.of(schema, access).await?;
        if own.runs_sql() { Ok(own) } else { self.embedded().await }
    }

    pub(crate) async fn embedded(&mut self) -> Result<Link> {
        if let Some(link) = self.embedded.clone().filter(|link| self.links.contains(link)) {
            return Ok(link);
        }
        let link = self.connect("embedded", self.engine.connectors.embedded_engine(), Access::Read).await?;
        self.embedded = Some(link.clone());
        self.begin(link).await
    }

    /// A new connection to the same place, for when a call on the old one was abandoned.
    pub(crate) async fn reconnect(&mut self, link: &Link) -> Result<Link> {
        link.client().await.close().await;
        let link = self.connect(&link.0.name, link.0.address.clone(), Access::Read).await?;
        self.begin(link).await
    }

    /// Rolls back what is not committed.
    pub(crate) async fn close_all_but(&mut self, kept: Option<&Link>) {
        self.keep_only(|link| Some(link) == kept).await;
    }

    pub(crate) async fn close_readers(&mut self) {
        self.keep_only(|link| link.0.access != Access::Read).await;
    }

    /// Those with a transaction to commit.
    pub(crate) fn writers(&self) -> Vec<Link> {
        self.links.iter().filter(|link| link.0.access == Access::Write && link.has_transactions()).cloned().collect()
    }

    pub(crate) async fn keep_only(&mut self, is_kept: impl Fn(&Link) -> bool) {
        let others = self.links.extract_if(.., |link| !is_kept(link)).chain(self.apart.drain(..));
        join_all(others.map(async |link| link.client().await.close().await)).await;
    }

    async fn connect(&self, name: &str, address: Address, access: Access) -> Result<Link> {
        let server = Server {
            url: address.url.clone(),
            password: address.password.clone(),
            directory: self.engine.project.root.clone(),
            read_only: access == Access::Read,
            schema: address.home.clone(),
        };
        let endpoint = self.engine.connectors.endpoint(&address).await?;
        let client = Client::open(&endpoint, server).await.map_err(|error| fault(name, &address, error))?;
        let (identity, technology) = (client.identity().into(), client.technology().clone());
        Ok(Link(Rc::new(Shared {
            name: name.into(),
            addresses: vec![address.clone()].into(),
            address,
            identity,
            technology,
            access,
            client: Mutex::new(client),
        })))
    }

    async fn begin(&mut self, link: Link) -> Result<Link> {
        self.links.push(link.clone());
        self.has_connected = true;
        if link.0.access != Access::Read {
            self.engine.within.journals.iter().for_each(|set| set.make_way(&link));
        }
        if link.has_transactions() && link.0.access != Access::Autocommit {
            link.call(Client::begin).await?;
        }
        Ok(link)
    }
}
