//! The keys of facts: first those of a technology, then those of a [`table`] and of a [`column`].
//!
//! Facts are text under text keys, so a new one breaks no built plugin and no connector. Most hold a template of SQL
//! with holes in braces. Where a fact is missing, standard SQL applies or the engine lacks the feature.

/// For messages only: code that decides by it would fail the next engine.
pub const NAME: &str = "name";
/// Present where the server runs SQL. Names the grammar to parse that SQL by, such as `postgresql`.
pub const SYNTAX: &str = "syntax";
/// `transaction`, `statement` or `none`: the largest change that applies wholly or not at all.
pub const ATOMICITY: &str = "atomicity";
/// Present where creating a table takes part in the transaction.
pub const TRANSACTIONAL_DDL: &str = "transactional-ddl";
/// The character around a quoted name. By default `"`.
pub const QUOTE: &str = "quote";
/// The most bytes that a name can have.
pub const NAME_LENGTH: &str = "name-length";
/// `lower` or `upper`, where the engine changes the case of an unquoted name.
pub const UNQUOTED_CASE: &str = "unquoted-case";
/// Present where decimals are stored as doubles.
pub const DECIMALS_ARE_DOUBLES: &str = "decimals-are-doubles";
/// Present where a column may hold values of any type, so that its description proves nothing of them.
pub const LOOSE_TYPES: &str = "loose-types";
/// Equal for two connections that see the same tables, whatever their logins and addresses.
pub const PLACE: &str = "place";
/// `type.KEYWORD` spells that [`Type`](crate::Type), with the hole `{limits}`.
pub const TYPE: &str = "type.";
/// `literal.date` and `literal.timestamp` make one from the quoted `{text}`.
pub const LITERAL: &str = "literal.";
/// `exact.KEYWORD`, or else `exact.`, gives `{value}` as the engine's `{type}`, and fails if that would change it.
/// `{limits}` are that type's, `{portable}` is its spelling in Eltra, and `{column}` is the column's name, as text.
pub const EXACT: &str = "exact.";
/// `widen.KEYWORD` is the same for a value that is sure to fit, where assignment alone would leave it in its old form.
pub const WIDEN: &str = "widen.";
/// Gives `{value}`, and fails if it is NULL. Needed for a `{column}` that [fills NULLs](column::FILLS_NULLS).
pub const REFUSE_NULL: &str = "refuse-null";
/// Makes the text `{value}` a `{type}`, where the engine will not do so on assignment.
pub const CAST_TEXT: &str = "cast-text";
/// `read-text.KEYWORD` is the same for text that must mean just one value of that type, and fails for any other.
pub const READ_TEXT: &str = "read-text.";
/// Makes the float `{value}` a decimal with all its digits, where assignment would drop some.
pub const CAST_FLOAT: &str = "cast-float";
/// Present where a foreign key names its parent without a schema.
pub const UNQUALIFIED_REFERENCES: &str = "unqualified-references";
/// Present where `*` gives the columns of a USING join in the left table's order, not first.
pub const JOINT_COLUMNS_STAY: &str = "joint-columns-stay";
/// The schema in which a connection's private tables are found.
pub const TEMPORARY_SCHEMA: &str = "temporary-schema";
/// Creates the private `{table}` with the `{definition}`.
pub const CREATE_TEMPORARY: &str = "create-temporary";
/// The first row of `{query}`.
pub const FIRST_ROW: &str = "first-row";
/// Gathers statistics on `{table}`.
pub const ANALYZE: &str = "analyze";
/// Puts off the checking of foreign keys until the commit.
pub const DEFER_REFERENCES: &str = "defer-references";

/// `option.NAME` is an option that a model gives to a table or a column.
pub const OPTION: &str = "option.";

/// Facts of one table.
pub mod table {
    /// Empties `{table}` within the transaction. Present only where that is allowed and cannot be told from a
    /// DELETE.
    pub const TRUNCATE: &str = "truncate";
    /// Keeps every other program from writing `{table}` until the transaction ends.
    pub const LOCK: &str = "lock";
    /// Inserts `{rows}` into the `{columns}` of `{table}`, where the standard statement would skip or replace some.
    pub const INSERT: &str = "insert";
    /// Makes the engine count the rows of a `{statement}` that changes the table, where it otherwise would not.
    pub const COUNTED: &str = "counted";
    /// Present where the rows may also be those of another table: a view, a partition or a parent.
    pub const SHARES_ROWS: &str = "shares-rows";
    /// Present where the connector's bulk path cannot fill the table, so that rows must come by INSERT.
    pub const NO_BULK_PATH: &str = "no-bulk-path";
}

/// Facts of one column.
pub mod column {
    /// The type as its own engine spells it.
    pub const NATIVE_TYPE: &str = "native-type";
    /// Present where `*` leaves the column out.
    pub const HIDDEN: &str = "hidden";
    /// On the columns that say where a row is, such as its file and line: the text to put before each one's value.
    pub const LOCATES: &str = "locates";
    /// Present where the engine computes the column, so that it cannot be written.
    pub const GENERATED: &str = "generated";
    /// Present where the engine would replace a NULL with a value of its own.
    pub const FILLS_NULLS: &str = "fills-nulls";
    /// Present where nothing declares the type, so that the column can be read as any.
    pub const UNTYPED: &str = "untyped";
    /// Present where sniffing found a number that a double would change.
    pub const EXCEEDS_DOUBLE: &str = "exceeds-double";
}
