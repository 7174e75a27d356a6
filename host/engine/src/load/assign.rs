//! Gives each result its target column's name, and holds it to that column's type.

use eltra_compiler::Output;
use eltra_sql::{Assignment, Column, Sql, Technology, ToSql, Type, fact, sql};

const RENAMED: &str = "with eltra_flow ({columns}) as (\n{query}\n)\nselect {items} from eltra_flow";

/// A computed value is assigned by the engine's own rule, and any other exactly. Marks those of `columns` whose values
/// take their type only once they are stored.
pub(super) fn assign(
    technology: &Technology,
    select: &Sql,
    results: &[(Column, Output)],
    columns: &mut [Column],
) -> Sql {
    let items = results.iter().zip(columns.iter_mut()).map(|((result, output), column)| {
        // Such an engine describes a union by its first branch alone.
        let is_mixed = output.united && technology.facts.has(fact::LOOSE_TYPES);
        let source = &if is_mixed { Column::new(&result.name, Type::Any) } else { result.clone() };
        column.facts.flag(fact::column::UNASSIGNED, !is_assigned(column, source.ty, output.straight));
        let assignment = Assignment { technology, column, value: column.to_sql(), source };
        let value = if output.straight { assignment.exact() } else { assignment.lenient() };
        if value == column.to_sql() { value } else { sql!("{value} as {column}", value, column = *column) }
    });
    let items: Vec<Sql> = items.collect();
    let template = technology.facts.get(fact::RENAMED).unwrap_or(RENAMED);
    Sql::fill(template, &[("columns", &&*columns), ("query", select), ("items", &items)])
}

/// Whether a value of `ty` compares with the column's as it would once it was stored.
fn is_assigned(column: &Column, ty: Type, is_exact: bool) -> bool {
    let both = |is: fn(Type) -> bool| is(ty) && is(column.ty);
    let is_normalized = column.facts.has(fact::column::PADDED) || matches!(column.ty, Type::Json | Type::Other)
 // It holds fewer values than its type says, and the engine bends a computed one to fit.
 || (!is_exact && column.facts.has(fact::EXACT));
    !is_normalized
        && (ty == column.ty
            || both(Type::is_integer)
            || both(Type::is_text)
            || (is_exact && both(|ty| ty.is_integer() || ty.is_decimal())))
}
