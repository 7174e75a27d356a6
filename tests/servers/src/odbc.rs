//! PostgreSQL and MariaDB by their ODBC drivers.

use anyhow::{Result, bail};

/// Before an engine's name, it means that engine by its driver.
pub const ODBC: &str = "odbc-";

/// With the drivers' names as Debian registers them.
pub fn over_odbc(url: &str) -> Result<String> {
    let [scheme, user, host, port, database] =
        url.split([':', '/', '@']).filter(|part| !part.is_empty()).collect::<Vec<_>>()[..]
    else {
        bail!("{url} is not of the usual form");
    };
    let driver = if scheme == "mysql" { "MariaDB Unicode" } else { "PostgreSQL Unicode" };
    Ok(format!("odbc:Driver={driver};Server={host};Port={port};UID={user};Database={database}"))
}
