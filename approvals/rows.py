"""Reads and writes model instances with prepared SQL, for the path that every decision takes.

There, building a query through the ORM costs more than running it, and each statement is a round
trip. `fetch` runs a statement that was built once, and `Batch` writes any number of rows in one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import psycopg
from django.db import connections
from django.db.models import AutoField, Field, Model
from django.db.models.base import ModelState
from pydantic_core import to_json

from approvals.models.fields import ValueField
from reviewdash.db import cursors

M = TypeVar("M", bound=Model)
Fields = list["Field[Any, Any]"]
Statement = tuple[str, list[Any]]


class Columns:
    """Some of a model's columns. Formatted into SQL, it lists them."""

    def __init__(self, model: type[Model], alias: str, *, without: Collection[str] = ()) -> None:
        self.model, self.alias = model, alias
        self.fields = [field for field in model._meta.concrete_fields if field.name not in without]
        self.names = [field.attname for field in self.fields]
        self.typed = [(i, f) for i, f in enumerate(self.fields) if isinstance(f, ValueField)]

    def __str__(self) -> str:
        return ", ".join(f'{self.alias}."{field.column}"' for field in self.fields)

    def instance(self, row: list[Any]) -> Model | None:
        if row[0] is None:  # The key, where an outer join found nothing.
            return None
        for index, field in self.typed:
            row[index] = field.from_db_value(row[index])
        instance = _made(self.model, zip(self.names, row, strict=True))
        instance._state.adding, instance._state.db = False, "default"
        return instance


def new(model: type[M], **values: Any) -> M:
    """As `model(**values)`, with its keys given as ids."""
    fixed, fresh = _defaults(model)
    made = {name: make() for name, make in fresh.items() if name not in values}
    assert values.keys() <= fixed.keys()
    return _made(model, fixed | made | values)


def _made(model: type[M], values: Any) -> M:
    """As unpickling does. A model's constructor takes several times as long."""
    instance = model.__new__(model)
    instance.__dict__.update(values, _state=ModelState())
    return instance


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = [field for field in model._meta.concrete_fields if not field.generated]
    fresh = {
        field.attname: field.default
        for field in fields
        if field.has_default() and callable(field.default)
    }
    return {field.attname: field.get_default() for field in fields}, fresh


def query(sql: str, *params: Any) -> list[tuple[Any, ...]]:
    return _execute(sql, params)


def _execute(sql: str, params: Sequence[Any], **options: Any) -> list[Any]:
    """On psycopg's own cursor: Django's wrapper costs as much as a short query."""
    database = connections["default"]
    if database.connection is None:
        database.ensure_connection()
    if database.queries_logged:
        database.queries_log.append({"sql": sql, "time": "0"})
    with database.wrap_database_errors:
        return cursors.run(database.connection, sql, params, **options)


def fetch(sql: str, params: Sequence[Any], *selected: Columns) -> list[tuple[Any, ...]]:
    """Each row as one instance for each of `selected`, followed by any further columns."""
    results = []
    for row in _execute(sql, params):
        instances, start = [], 0
        for columns in selected:
            end = start + len(columns.fields)
            instances.append(columns.instance(list(row[start:end])))
            start = end
        results.append((*instances, *row[start:]))
    return results


class Proviso(NamedTuple):
    """Makes a flush depend on the write of one row, which depends on an SQL condition."""

    row: Model
    condition: str
    param: Any


class Batch:
    """Writes that are held back until `flush`, and then run in no particular order."""

    def __init__(self) -> None:
        self._added: dict[type[Model], dict[int, Model]] = defaultdict(dict)
        self._changed: dict[int, tuple[Model, set[str]]] = {}
        self._calls: dict[tuple[str, Any], None] = {}

    def add(self, row: Model) -> None:
        self._added[type(row)][id(row)] = row

    def set(self, row: Model, **changes: Any) -> None:
        for name, value in changes.items():
            setattr(row, name, value)
        if id(row) not in self._added.get(type(row), ()):
            self._changed.setdefault(id(row), (row, set()))[1].update(changes)

    def call(self, expression: str, param: Any) -> None:
        """Evaluate an SQL expression with one placeholder, once however often it is asked for."""
        self._calls[expression, param] = None

    @property
    def is_empty(self) -> bool:
        return not (self._added or self._changed or self._calls)

    def flush(self, proviso: Proviso | None = None) -> str | None:
        """Write all or, where the proviso fails, nothing. Returns its row's new `xmin`, if any."""
        if self.is_empty:
            return None
        added = [row for rows in self._added.values() for row in rows.values()]
        steps = [self._gate(proviso), *self._writes()]
        results = ", ".join(["revision", *(expression for expression, _ in self._calls)])
        params = [param for _, some in steps for param in some] + [p for _, p in self._calls]
        sql = cursors.together(*(sql for sql, _ in steps), then=f"SELECT {results} FROM w0")
        written = _execute(sql, params, kind=psycopg.RawCursor)
        for row in added if written else ():
            row._state.adding, row._state.db = False, "default"
        self._added.clear()
        self._changed.clear()
        self._calls.clear()
        return written[0][0] if written else None

    def _gate(self, proviso: Proviso | None) -> Statement:
        """The first step. It gives one row, or none if the others are to do nothing."""
        if proviso is None:
            return "SELECT NULL AS revision", []
        row, condition, param = proviso
        if self._added.get(type(row), {}).pop(id(row), None):
            sql, params = _insert([row], f"{condition} ON CONFLICT DO NOTHING")
        else:
            sql, params = _update(*self._changed.pop(id(row)), condition)
        return f"{sql} RETURNING xmin::text AS revision", [*params, param]

    def _writes(self) -> Iterator[Statement]:
        gate_is_open = "EXISTS (TABLE w0)"
        for row, names in self._changed.values():
            yield _update(row, names, gate_is_open)
        for rows in filter(None, self._added.values()):
            yield _insert(list(rows.values()), gate_is_open)


def _insert(rows: list[Model], condition: str) -> Statement:
    sql, fields = _insert_sql(type(rows[0]))
    return f"{sql} WHERE {condition}", [to_json([_record(row, fields) for row in rows]).decode()]


def _update(row: Model, names: set[str], condition: str) -> Statement:
    sql, fields = _update_sql(type(row), frozenset(names))
    return f"{sql} AND {condition}", [to_json(_record(row, fields)).decode(), row.pk]


def _record(row: Model, fields: Fields) -> dict[str | None, Any]:
    held = vars(row)
    return {
        f.column: f.get_prep_value(held[f.attname]) if type(f) is ValueField else held[f.attname]
        for f in fields
    }


def _list(fields: Fields) -> str:
    return ", ".join(f'"{field.column}"' for field in fields)


@cache
def _insert_sql(model: type[Model]) -> tuple[str, Fields]:
    table = model._meta.db_table
    fields = [
        f for f in model._meta.concrete_fields if not (isinstance(f, AutoField) or f.generated)
    ]
    source = f"SELECT {_list(fields)} FROM json_populate_recordset(NULL::{table}, %s)"
    return f"INSERT INTO {table} ({_list(fields)}) {source}", fields


@cache
def _update_sql(model: type[Model], names: frozenset[str]) -> tuple[str, Fields]:
    table, key = model._meta.db_table, model._meta.pk.column
    fields = [f for f in model._meta.concrete_fields if f.name in names or f.attname in names]
    source = f"SELECT {_list(fields)} FROM json_populate_record(NULL::{table}, %s)"
    return f"UPDATE {table} SET ({_list(fields)}) = ({source}) WHERE {key} = %s", fields
