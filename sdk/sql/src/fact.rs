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
/// Present where `undo` can only go back to the start of a transaction. A load then commits in place of each savepoint, and
/// its turn must outlast that.
pub const NO_SAVEPOINTS: &str = "no-savepoints";
/// Present where a write that breaks a constraint cannot tell in which row.
pub const CHECKS_WRITES_WHOLE: &str = "checks-writes-whole";
/// The character around a quoted name. By default `"`.
pub const QUOTE: &str = "quote";
/// The most bytes that a name can have.
pub const NAME_LENGTH: &str = "name-length";
/// `lower` or `upper`, where the engine changes the case of an unquoted name.
pub const UNQUOTED_CASE: &str = "unquoted-case";
/// Present where quotes do not keep a name from that change.
pub const QUOTES_KEEP_NO_CASE: &str = "quotes-keep-no-case";
/// What stands for the `$` in names such as `e$_orders`, where a table's name cannot have one.
pub const DOLLAR: &str = "dollar";
/// Present where a writer has the whole database.
pub const ONE_WRITER: &str = "one-writer";
/// Present where a table can have no key, reference, condition or index.
pub const NO_CONSTRAINTS: &str = "no-constraints";
/// Present where a backslash in a string starts an escape.
pub const BACKSLASH_ESCAPES: &str = "backslash-escapes";
/// The schema of a table whose name has none.
pub const DEFAULT_SCHEMA: &str = "default-schema";
/// Equal for two connections that see the same tables, whatever their logins and addresses.
pub const PLACE: &str = "place";
/// Equal for two technologies that can pass rows in a [form of their own](column::NATIVE_FORM).
pub const NATIVE_FORMAT: &str = "native-format";

// Types and values

/// Present where decimals are stored as doubles.
pub const DECIMALS_ARE_DOUBLES: &str = "decimals-are-doubles";
/// Where they are: a function to call in place of `+`, `-`, `*` and `/`, as `f(a, '+', b)`, so that they still add up.
pub const DECIMAL_FUNCTION: &str = "decimal-function";
/// Present where a column may hold values of any type, so that its description proves nothing of them.
pub const LOOSE_TYPES: &str = "loose-types";
/// `type.KEYWORD` spells that [`Type`](crate::Type), with the holes `{limits}` and `{precision}`.
pub const TYPE: &str = "type.";
/// The type of a primary key that the engine numbers, in the order in which rows arrive.
pub const NUMBERED_TYPE: &str = "numbered-type";
/// One for a work table, where that is cheaper or the only one.
pub const ROW_NUMBER_TYPE: &str = "row-number-type";
/// Where the engine numbers no rows: a value for the `{column}` of each row that a query adds to `{table}`. The connector's
/// bulk path must then number a column of the name [`ROW_NUMBER`] too.
pub const ROW_NUMBER_VALUE: &str = "row-number-value";
pub const ROW_NUMBER: &str = "eltra_row";
/// The type for text in a constraint, where the usual one cannot be.
pub const INDEXED_TEXT_TYPE: &str = "indexed-text-type";
/// The type for a key of text with these `{limits}`, where the usual one would take different texts for one.
pub const KEY_TEXT_TYPE: &str = "key-text-type";
/// `literal.date`, `literal.timestamp` and `literal.text` make one from the quoted `{text}`. `literal.true` and
/// `literal.false` are those values.
pub const LITERAL: &str = "literal.";
/// `exact.KEYWORD`, or else `exact.`, gives `{value}` as the engine's `{type}`, and fails if that would change it.
/// `{limits}` and `{precision}` are that type's, `{portable}` is its spelling in Eltra, and `{column}` is the column's
/// name, as text. A column may have an `exact.` of its own.
pub const EXACT: &str = "exact.";
/// `widen.KEYWORD` is the same for a value that is sure to fit, where assignment alone would leave it in its old form.
pub const WIDEN: &str = "widen.";
/// Makes a computed `{value}` a `{type}`, where the engine assigns only values of the same kind.
pub const CAST: &str = "cast";
/// Makes the text `{value}` a `{type}`, where the engine will not do so on assignment.
pub const CAST_TEXT: &str = "cast-text";
/// `read-text.KEYWORD` is the same for text that must mean just one value of that type, and fails for any other.
pub const READ_TEXT: &str = "read-text.";
/// Makes the float `{value}` a decimal with all its digits, where assignment would drop some.
pub const CAST_FLOAT: &str = "cast-float";
/// Makes the real `{value}` a text with all its digits, where assignment would drop some.
pub const SPELL_REAL: &str = "spell-real";

// Comparing

/// Present where `=` on text in a work table holds only for the same characters.
pub const EXACT_TEXT_EQUALITY: &str = "exact-text-equality";
/// `comparable.KEYWORD` gives `{value}` in a form that equals no other value. A column may have a `comparable.` of its
/// own.
pub const COMPARABLE: &str = "comparable.";
/// Whether `{a}` equals `{b}`, or both are NULL.
pub const SAME: &str = "same";
/// The same for a join, where that could not be run quickly. Both fit `{type}`, and `{nulls}` is false if the one side
/// has no NULL. A type may have a `same-key.KEYWORD` of its own.
pub const SAME_KEY: &str = "same-key";
/// A looser test of the plain `{a}` and `{b}`, which lets a join on their comparable forms use an index.
pub const KEY_HINT: &str = "key-hint";

// Statements

/// Present where a foreign key or a trigger names another table without its schema.
pub const UNQUALIFIED_REFERENCES: &str = "unqualified-references";
/// Present where `*` gives the columns of a USING join in the left table's order, not first.
pub const JOINT_COLUMNS_STAY: &str = "joint-columns-stay";
/// The first row of `{query}`.
pub const FIRST_ROW: &str = "first-row";
/// Draws a number from the `{sequence}`, whose quoted name is also given as a string, `{text}`.
pub const NEXT_VALUE: &str = "next-value";
/// Deletes the rows of `{table}`, as `t`, that meet the `{condition}`.
pub const DELETE: &str = "delete";
/// Makes the `{assignments}` to the rows of `{table}`, as `t`, that meet the `{condition}`.
pub const UPDATE: &str = "update";
/// Makes the `{assignments}` to the rows of `{table}`, as `t`, that meet the `{condition}` with one of `{source}`, as `s`.
pub const UPDATE_FROM: &str = "update-from";
/// Present where that fails if several rows of the source meet it with one row of the table.
pub const UPDATES_ONCE: &str = "updates-once";
/// How those assignments name a `{column}`.
pub const ASSIGNED_COLUMN: &str = "assigned-column";
/// Selects the `{items}` from a `{query}` whose results are given the names `{columns}`.
pub const RENAMED: &str = "renamed";
/// An ORDER BY that orders nothing, where `row_number()` must have one.
pub const ANY_ORDER: &str = "any-order";
/// A condition that fails its statement with the `{message}`, if it is ever tested.
pub const FAIL: &str = "fail";
/// Adds a `{column}` of the `{type}` to `{table}`.
pub const ADD_COLUMN: &str = "add-column";
/// Gives the `{column}` of `{table}` a wider `{type}`. Missing where a declared type sets no limit.
pub const CHANGE_TYPE: &str = "change-type";
/// Puts off the checking of foreign keys until the commit.
pub const DEFER_REFERENCES: &str = "defer-references";
/// Readies the transaction for large joins. Present only where they need no index to be quick.
pub const PREPARE_HASH_JOINS: &str = "prepare-hash-joins";

/// A query for the tables of the `{schema}`, given as a string, whose loads could depend on another table's or change it: by a
/// foreign key or a trigger, or as a view. Present only where different tables can be written at once.
pub const ENTANGLED: &str = "entangled";

/// A query for the id of the running transaction. The next gives `committed`, `aborted` or `in progress` for an `{id}`, or
/// NULL. Without them, a restart goes by a row that is written with the work.
pub const TRANSACTION_ID: &str = "transaction-id";
pub const TRANSACTION_STATUS: &str = "transaction-status";

// Journals

/// `create-trigger.N` are the statements, in order, that have `{statement}` run `{moment}`, such as `after insert`, for each
/// `{each}` of `{table}` that meets `{condition}`. The trigger is `{trigger}`, in `{schema}`, and `{name}` is the table's name
/// alone. `{routine}` is the same name in the work schema, and `{body}` is a string that holds [`TRIGGER_BODY`].
pub const CREATE_TRIGGER: &str = "create-trigger.";
pub const TRIGGER_BODY: &str = "trigger-body";
/// Takes the same names, and does nothing where the trigger is missing.
pub const DROP_TRIGGER: &str = "drop-trigger";
/// A query for one text that changes when a trigger among `{triggers}` has missed a change to the table `{name}` of
/// `{schema}`. All are given as strings.
pub const TRIGGER_STATE: &str = "trigger-state";
/// Present where a TRUNCATE can fire a trigger.
pub const TRUNCATE_TRIGGERS: &str = "truncate-triggers";
/// Present where a row that another replaces, by a unique key, fires no trigger.
pub const SILENT_REPLACE: &str = "silent-replace";
/// Present where a DELETE waits for every uncommitted row that it passes. Deletes the rows of `{table}` whose primary key
/// `{column}` is in `{list}`, and passes no other.
pub const DELETE_LISTED: &str = "delete-listed";
/// The type of such a key, which fills itself and takes no lock.
pub const LISTED_KEY_TYPE: &str = "listed-key-type";
/// Names the kind of log that the connector can read changes from: `pgoutput` or `binlog`.
pub const LOG: &str = "log";

// Scratch copies, for tests

/// These create an empty `{schema}`, and drop one with all that it holds. Without them, a URL names a file.
pub const CREATE_SCHEMA: &str = "create-schema";
pub const DROP_SCHEMA: &str = "drop-schema";
/// Creates `{table}` with the columns, defaults and keys of `{other}`.
pub const CREATE_LIKE: &str = "create-like";
/// Or else a query whose rows are the statements that create every table.
pub const DEFINITIONS: &str = "definitions";

// Work tables and indexes

/// The schema in which a connection's private tables are found.
pub const TEMPORARY_SCHEMA: &str = "temporary-schema";
/// What their names must start with.
pub const TEMPORARY_PREFIX: &str = "temporary-prefix";
/// Creates the private `{table}` with the `{definition}`.
pub const CREATE_TEMPORARY: &str = "create-temporary";
/// Creates the private `{table}` with these `{columns}` from a `{query}`, where that is quicker than to insert.
pub const CREATE_TEMPORARY_AS: &str = "create-temporary-as";
/// Gathers statistics on these `{columns}` of `{table}`.
pub const ANALYZE: &str = "analyze";
/// Creates an `{index}` on these `{columns}` of `{table}`, whose parts are `{schema}` and `{name}`.
pub const CREATE_INDEX: &str = "create-index";
/// Declares an index on `{columns}` within a CREATE TABLE, where a statement of its own would commit.
pub const INLINE_INDEX: &str = "inline-index";
/// How an index names a `{column}` that may be longer than [`LONGEST_INDEXED`].
pub const INDEX_PREFIX: &str = "index-prefix";
pub const LONGEST_INDEXED: u32 = 190;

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
    /// An expression that finds a row again quickly, as long as nobody changes it.
    pub const ROW_ID: &str = "row-id";
    /// `drop-index.NAME` and `create-index.NAME` are the statements for an index that enforces nothing.
    pub const DROP_INDEX: &str = "drop-index.";
    pub const CREATE_INDEX: &str = "create-index.";
    /// Makes the engine count the rows of a `{statement}` that changes the table, where it otherwise would not.
    pub const COUNTED: &str = "counted";
    /// Present where the rows may also be those of another table: a view, a partition or a parent.
    pub const SHARES_ROWS: &str = "shares-rows";
    /// Names a table that a delete could cascade to, by way of one that holds this one's rows.
    pub const CASCADES_BENEATH: &str = "cascades-beneath";
    /// Present where the connector's bulk path cannot fill the table, so that rows must come by INSERT.
    pub const NO_BULK_PATH: &str = "no-bulk-path";
    /// Present where the connector can read parts of the table at once.
    pub const DIVISIBLE: &str = "divisible";
    /// Keeps `{table}` from being truncated or altered until the transaction ends, and fixes no snapshot.
    pub const HOLD: &str = "hold";
    /// Names the table whose rows include this one's, as a partition's do.
    pub const WITHIN: &str = "within";
    /// Says how its rows can change with no trace in its own triggers or log, as in "it is partitioned".
    pub const CHANGES_UNSEEN: &str = "changes-unseen";
    /// Of a target where no SQL runs: present if it has no rows.
    pub const EMPTY: &str = "empty";
    /// Of a file that holds several tables: `part.NAME` is the option that picks one, as `sheet=Sales`.
    pub const PART: &str = "part.";
}

/// Facts of one column.
pub mod column {
    /// The type as its own engine spells it.
    pub const NATIVE_TYPE: &str = "native-type";
    /// Present where every server of the technology has that type.
    pub const BUILT_IN: &str = "built-in";
    /// Names the encoding of its values in the technology's [native format](super::NATIVE_FORMAT).
    pub const NATIVE_FORM: &str = "native-form";
    /// The form that any technology may give its rows in, if it is asked to.
    pub const CSV_FORM: &str = "csv";
    /// Tells it from an earlier column of the table that had its name.
    pub const ID: &str = "id";
    /// A native type for a copy of its values, which will still hold them once the column is widened.
    pub const ROOMY_TYPE: &str = "roomy-type";
    /// Present where text is padded or trimmed as it is stored.
    pub const PADDED: &str = "padded";
    /// Present where the engine numbers a row that gets no value here. It may hold a statement that moves the counter
    /// past the values of `{column}` in `{table}`.
    pub const COUNTER: &str = "counter";
    /// Where it is a work table's [row number](super::ROW_NUMBER_VALUE), what an insert must give it.
    pub const NUMBERED_BY: &str = "numbered-by";
    /// Present where `*` leaves the column out.
    pub const HIDDEN: &str = "hidden";
    /// On the columns that say where a row is, such as its file and line: the text to put before each one's value.
    pub const LOCATES: &str = "locates";
    /// Present where the engine computes the column, so that it cannot be written.
    pub const GENERATED: &str = "generated";
    /// Where the engine would replace a NULL with a value of its own: gives `{value}`, and fails if it is NULL.
    pub const FILLS_NULLS: &str = "fills-nulls";
    /// Present where nothing declares the type, so that the column can be read as any.
    pub const UNTYPED: &str = "untyped";
    /// Present where sniffing found a number that a double would change.
    pub const EXCEEDS_DOUBLE: &str = "exceeds-double";

    /// Of a target: present where the column has yet to be added.
    pub const MISSING: &str = "missing";
    /// Of a table to create: present on the columns that its rows will be looked up by.
    pub const INDEXED: &str = "indexed";
    /// Of a source's work table: present where the SELECT joins on the column.
    pub const JOINED: &str = "joined";
    /// There too: present where a sub-query looks rows up by it, once for each row of another table.
    pub const PROBED: &str = "probed";
    /// Of a flow: present where the target has no such column, and it is there for an option's sake.
    pub const EXTRA: &str = "extra";
    /// Of a flow: present where the values take the column's type only once they are stored.
    pub const UNASSIGNED: &str = "unassigned";
    /// Of a flow: present where the SELECT gives numbers, and the target keeps them as text.
    pub const SPELLS_NUMBERS: &str = "spells-numbers";
    /// Of a flow under a journal: present where no source has a part in the value.
    pub const CONSTANT: &str = "constant";
    /// Of a flow: the column's rank among those that order the rows, from 1, negative for a descending one.
    pub const ORDER: &str = "order";
}
