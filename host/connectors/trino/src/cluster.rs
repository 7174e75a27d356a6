//! Trino's protocol: a statement is posted, and its pages are fetched one after the other.

use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{Class, Error, Result};
use eltra_sql::{Sql, Technology};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Certificate, Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use crate::error::{Failure, lost};
use crate::settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The coordinator answers each request within a second or so, whatever the query does.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const RETRIES: u32 = 8;
const RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Cluster {
    http: reqwest::Client,
    pub(crate) settings: Arc<Settings>,
    pub(crate) technology: Arc<Technology>,
    /// What its queries are listed under.
    pub(crate) source: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page {
    next_uri: Option<String>,
    #[serde(default)]
    pub(crate) columns: Vec<Heading>,
    pub(crate) data: Option<Box<RawValue>>,
    update_count: Option<u64>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
pub(crate) struct Heading {
    pub(crate) name: String,
    pub(crate) r#type: String,
}

/// A running query. To drop it halfway leaves it running, until it is [cancelled](Cluster::cancel).
#[derive(Default)]
pub(crate) struct Query {
    next: Option<String>,
}

impl Cluster {
    pub(crate) fn new(settings: Settings, technology: Technology, source: String) -> Result<Self> {
        let mut http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(ANSWER_TIMEOUT);
        if let Some(file) = &settings.authority {
            let unreadable =
                |why: String| Error::new(Class::Connection, format!("cannot read {}: {why}", file.display()));
            let pem = std::fs::read(file).map_err(|why| unreadable(why.to_string()))?;
            http = http.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(|why| unreadable(why.to_string()))?);
        }
        let http = http.build().map_err(|error| lost(&error))?;
        Ok(Self { http, settings: settings.into(), technology: technology.into(), source })
    }

    /// `properties` are those of the session, each as `name=value`.
    pub(crate) async fn start(&self, statement: String, properties: &[String], query: &mut Query) -> Result<Page> {
        let url = format!("{}v1/statement", self.settings.address);
        let request = self
            .request(Method::POST, &url)
            .header("X-Trino-Catalog", &self.settings.catalog)
            .header("X-Trino-Schema", self.settings.default_schema())
            .header("X-Trino-Source", &self.source)
            .header("X-Trino-Time-Zone", "UTC")
            .header("X-Trino-Language", "en-US")
            // Without it, times are rounded to milliseconds.
            .header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
        let request = properties.iter().fold(request, |request, property| request.header("X-Trino-Session", property));
        self.page(request.body(statement), query).await
    }

    pub(crate) async fn next(&self, query: &mut Query) -> Result<Option<Page>> {
        let Some(next) = &query.next else { return Ok(None) };
        self.page(self.request(Method::GET, next), query).await.map(Some)
    }

    pub(crate) async fn cancel(&self, query: &mut Query) {
        if let Some(next) = query.next.take() {
            self.request(Method::DELETE, &next).timeout(CONNECT_TIMEOUT).send().await.ok();
        }
    }

    /// Gives how many rows it changed.
    pub(crate) async fn execute(&self, statement: String, properties: &[String], query: &mut Query) -> Result<u64> {
        let mut count = self.start(statement, properties, query).await?.update_count;
        while let Some(page) = self.next(query).await? {
            count = page.update_count.or(count);
        }
        Ok(count.unwrap_or(0))
    }

    /// For a brief statement of the connector's own, whose results are all text.
    pub(crate) async fn ask(&self, statement: &Sql) -> Result<Vec<Vec<Option<String>>>> {
        let (mut query, mut rows) = (Query::default(), Vec::new());
        let mut page = Some(self.start(statement.render(&self.technology)?, &[], &mut query).await?);
        while let Some(Page { data, update_count, .. }) = page {
            if let (Some(data), None) = (data, update_count) {
                rows.extend(serde_json::from_str::<Vec<_>>(data.get()).unwrap_or_default());
            }
            page = self.next(&mut query).await?;
        }
        Ok(rows)
    }

    fn request(&self, method: Method, url: &str) -> RequestBuilder {
        let Settings { user, password, address, .. } = &*self.settings;
        let request = self.http.request(method, url);
        let request = request.header("X-Trino-User", utf8_percent_encode(user, NON_ALPHANUMERIC).to_string());
        let is_coordinator = Url::parse(url).is_ok_and(|url| url.origin() == address.origin());
        if password.is_some() && is_coordinator { request.basic_auth(user, password.as_ref()) } else { request }
    }

    /// A request can be sent again, since a posted statement starts only once its first page is asked for.
    async fn page(&self, request: RequestBuilder, query: &mut Query) -> Result<Page> {
        let mut tries = 0;
        let response = loop {
            let again = request.try_clone().ok_or_else(|| Error::new(Class::Connection, "the URL is not valid"))?;
            let response = again.send().await.map_err(|error| lost(&error))?;
            if !matches!(response.status().as_u16(), 429 | 502..=504) || tries == RETRIES {
                break response;
            }
            tokio::time::sleep(RETRY_DELAY * 2_u32.pow(tries)).await;
            tries += 1;
        };
        let (status, body) = (response.status(), response.bytes().await.map_err(|error| lost(&error))?);
        let mut page: Page =
            serde_json::from_slice(&body).ok().filter(|_| status == StatusCode::OK).ok_or_else(|| {
                let answer = Error::excerpt(&String::from_utf8_lossy(&body));
                Error::new(Class::Connection, format!("the coordinator answers {status}: {answer}"))
            })?;
        query.next = page.next_uri.take();
        page.error.take().map_or(Ok(page), |failure| Err(failure.into()))
    }
}
