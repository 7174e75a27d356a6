//! How values are spelt on a page.

use chrono::{DateTime, Utc};
use eltra_repository::Times;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-');

pub(crate) trait Text {
    fn in_url(&self) -> String;
}

impl Text for str {
    fn in_url(&self) -> String {
        utf8_percent_encode(self, IN_URL).to_string()
    }
}

pub(crate) trait Count {
    /// With its digits in groups.
    fn grouped(&self) -> String;
}

impl Count for u64 {
    fn grouped(&self) -> String {
        let digits = self.to_string();
        digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
    }
}

pub(crate) trait Span {
    /// So far, if it has not ended.
    fn seconds(&self) -> f64;

    /// Empty if its process died, so that it has no end.
    fn took(&self, has_ended: bool) -> String;
}

impl Span for Times {
    fn seconds(&self) -> f64 {
        (self.ended.unwrap_or_else(Utc::now) - self.started).as_seconds_f64().max(0.0)
    }

    fn took(&self, has_ended: bool) -> String {
        if has_ended && self.ended.is_none() { String::new() } else { duration(self.seconds()) }
    }
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds as u64 {
        0 => format!("{:.0} ms", seconds * 1000.0),
        1..60 => format!("{seconds:.1} s"),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

pub(crate) trait Moment {
    /// An element, which the script turns into the browser's own time.
    fn tag(&self) -> askama::filters::Safe<String>;
}

impl Moment for DateTime<Utc> {
    fn tag(&self) -> askama::filters::Safe<String> {
        askama::filters::Safe(format!(
            r#"<time datetime="{}">{}</time>"#,
            self.format("%FT%TZ"),
            self.format("%F %T UTC")
        ))
    }
}
