//! MySQL, unlike MariaDB, cannot name a temporary table twice in one statement. Each further mention gets a copy.
//!
//! A statement names the table that it changes first, so that stays the original.

use eltra_connector::Result;

use crate::session::Session;

const CREATE: &str = "create temporary table ";

impl Session {
    pub(crate) async fn open_each_once(&mut self, statement: &str) -> Result<String> {
        let created = statement.strip_prefix(CREATE).and_then(|rest| rest.split_once("` ("));
        self.temporary.extend(created.map(|(name, _)| format!("{name}`")));
        let (mut statement, mut copies) = (statement.to_owned(), 0);
        for table in self.temporary.clone() {
            let later: Vec<usize> = statement.match_indices(&table).skip(1).map(|(start, _)| start).collect();
            for start in later.into_iter().rev() {
                copies += 1;
                let copy = format!("`eltra$_again_{copies}`");
                let fill = format!("insert into {copy} select * from {table}");
                self.control(&format!("drop temporary table if exists {copy}; {CREATE}{copy} like {table}; {fill}"))
                    .await?;
                statement.replace_range(start..start + table.len(), &copy);
            }
        }
        Ok(statement)
    }
}
