//! Tables as a catalog or a model describes them.

use crate::{Facts, Fragment, Name, Sql, TableName, ToSql, Type, fact};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
    pub constraints: Vec<Constraint>,
    /// The foreign keys that point here. Each names the table that holds it.
    pub referenced_by: Vec<Reference>,
    /// What holds for this table alone: see [`fact::table`](crate::fact::table).
    pub facts: Facts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
    /// The expression that a model gives as the default.
    pub default: Option<Sql>,
    /// See [`fact::column`](crate::fact::column).
    pub facts: Facts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub name: Option<String>,
    pub rule: Rule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    PrimaryKey(Vec<String>),
    Unique(Vec<String>),
    References(Reference),
    Check(Sql),
}

/// A foreign key, seen from one of its two tables.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub columns: Vec<String>,
    pub other_table: TableName,
    /// In the order of `columns`. Empty where a model leaves them to the other table's primary key.
    pub other_columns: Vec<String>,
    /// Whether deleting a parent deletes or changes its children.
    pub cascades: bool,
}

impl Constraint {
    /// Whether this is a condition, and has the other's name or, brackets and quotes aside, its text.
    pub fn is_same_condition(&self, other: &Self) -> bool {
        let essence = |constraint: &Self| {
            let Rule::Check(condition) = &constraint.rule else { return None };
            let text = condition.fragments().iter().map(|part| match part {
                Fragment::Code(text) | Fragment::Name(text) => text.to_lowercase(),
                other => format!("{other:?}"),
            });
            Some(text.collect::<String>().replace(['(', ')', '"', '`', ' ', '\n'], ""))
        };
        let is_named_alike =
            self.name.as_ref().zip(other.name.as_ref()).is_some_and(|(own, other)| own.eq_ignore_ascii_case(other));
        essence(self).is_some() && (is_named_alike || essence(self) == essence(other))
    }
}

impl Rule {
    /// The columns of a key or a reference.
    pub fn columns(&self) -> &[String] {
        match self {
            Self::PrimaryKey(columns) | Self::Unique(columns) | Self::References(Reference { columns, .. }) => columns,
            Self::Check(_) => &[],
        }
    }

    /// Whether it keeps two rows from having the same values in exactly these columns.
    pub fn is_key(&self, names: &[&str]) -> bool {
        matches!(self, Self::PrimaryKey(_) | Self::Unique(_))
            && self.columns().len() == names.len()
            && self.columns().iter().all(|column| names.contains(&column.as_str()))
    }
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Those that have this fact.
    pub fn columns_with(&self, key: &str) -> Vec<&Column> {
        self.columns.iter().filter(|column| column.facts.has(key)).collect()
    }

    pub fn primary_key(&self) -> Option<&[String]> {
        self.constraints.iter().find_map(|constraint| match &constraint.rule {
            Rule::PrimaryKey(columns) => Some(columns.as_slice()),
            _ => None,
        })
    }

    /// Records a foreign key of the table `child`, from whichever of its ends this table is.
    pub fn add_reference(&mut self, name: Option<String>, child: TableName, reference: Reference) {
        if reference.other_table == self.name {
            let Reference { columns: other_columns, other_columns: columns, cascades, .. } = reference.clone();
            self.referenced_by.push(Reference { columns, other_table: child.clone(), other_columns, cascades });
        }
        if child == self.name {
            self.constraints.push(Constraint { name, rule: Rule::References(reference) });
        }
    }

    /// The statement that adds `rows`, a SELECT or a VALUES list, and fails rather than skip or replace one.
    pub fn insert(&self, columns: &[Column], rows: &Sql) -> Sql {
        let template = self.facts.get(fact::table::INSERT).unwrap_or("insert into {table} ({columns})\n{rows}");
        let (mut columns, mut rows) = (columns.to_vec(), rows.clone());
        for column in &self.columns {
            let number = column.facts.sql(fact::column::NUMBERED_BY, &[("table", self), ("column", column)]);
            if let Some(number) = number.filter(|_| !columns.contains(column)) {
                rows = Sql::fill("select q.*, {number} from (\n{rows}\n) q", &[("number", &number), ("rows", &rows)]);
                columns.push(column.clone());
            }
        }
        self.counted(Sql::fill(template, &[("table", self), ("columns", &columns), ("rows", &rows)]))
    }

    /// A statement that changes the table, in a form whose result is the count of rows that it changed.
    pub fn counted(&self, statement: Sql) -> Sql {
        self.facts.sql(fact::table::COUNTED, &[("statement", &statement)]).unwrap_or(statement)
    }
}

impl Column {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, nullable: true, default: None, facts: Facts::default() }
    }

    /// The one that a name means which a user typed, in whatever case.
    pub fn find<'c>(name: &str, columns: &'c [Self]) -> Option<&'c Self> {
        Name::unquoted(name).find(columns, |column| &column.name).one()
    }

    /// The column of the table that has this alias.
    pub fn of(&self, alias: &str) -> Sql {
        Sql::join(".", [Sql::code(alias), self.to_sql()])
    }

    /// The column with one more fact.
    pub fn with(mut self, key: &str, value: impl Into<String>) -> Self {
        self.facts.set(key, value);
        self
    }
}

impl ToSql for Table {
    fn to_sql(&self) -> Sql {
        self.name.to_sql()
    }
}

impl ToSql for Column {
    fn to_sql(&self) -> Sql {
        Sql::name(&self.name)
    }
}
