"""An IKM that replaces the rows whose key comes again, and adds the rest.

`componentize-py -d wit -w planner bindings .` writes the package `wit_world`, for an editor to read.
"""

from collections.abc import Iterable

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.knowledge_modules import Failure, Manifest, Module, OptionSpec, Phase, Request, Task
from wit_world.imports import types

Sql = list[types.Fragment]


def sql(*parts: str | Sql) -> Sql:
    """Text is code. Names and values must come as fragments, which the host quotes."""
    return [piece for part in parts for piece in ([types.Fragment_Code(part)] if isinstance(part, str) else part)]


def names(all_names: Iterable[str | None], separator: str = ", ") -> Sql:
    """Leaves out a name that is None, as a schema may be."""
    return [piece for name in all_names if name for piece in sql(separator, [types.Fragment_Name(name)])][1:]


def task(name: str, statement: Sql, counter: str) -> Task:
    count = types.Attribute_Value(types.Value_Text(counter))
    return Task(name, Phase.APPLY, "execute", [("sql", types.Attribute_Sql(statement)), ("counter", count)])


def is_on(request: Request, key: str) -> bool:
    return (key, types.Attribute_Value(types.Value_Boolean(True))) in request.attributes


class KnowledgeModules(exports.KnowledgeModules):
    def describe(self) -> Manifest:
        key = OptionSpec("key", "columns", None, "The columns that tell one row from another.")
        return Manifest("PLUGIN_NAME", "0.1.0", [Module("PLUGIN_NAME", "ikm", "Replaces rows by key.", [key], [])])

    def plan(self, request: Request) -> list[Task]:
        option = dict(request.options).get("key")
        if not isinstance(option, types.Attribute_Names):
            raise Err(Failure("this module needs the option `key`", []))
        if not is_on(request, "target-exists") or is_on(request, "may-read-target"):
            raise Err(Failure("this module needs a target that exists, and that the SELECT does not read", []))
        target = names([request.target.name.schema, request.target.name.name], ".")
        key, columns = names(option.value), names(column.name for column in request.columns)
        rows = sql("(", request.query or [], ") s")
        delete = sql("delete from ", target, " where (", key, ") in (select ", key, " from ", rows, ")")
        insert = sql("insert into ", target, " (", columns, ") select ", columns, " from ", rows)
        return [task("Delete matching rows", delete, "deletes"), task("Insert", insert, "inserts")]
