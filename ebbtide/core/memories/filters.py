"""The language of `where`, for recall, find, list and retract: checking a filter, and turning it into SQL.

A plain value must be contained in the metadata. Names and values reach Postgres as parameters, never as SQL.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

from psycopg.types.json import Jsonb
from pydantic import AfterValidator

from ebbtide.core.scopes import View
from ebbtide.domain.checks import Metadata
from ebbtide.errors import InvalidInput

MAX_CONDITIONS = 200
MAX_CHOICES = 10_000

Path = tuple[str, ...]

_ORDERINGS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_JUNCTIONS = {"$and": " AND ", "$or": " OR "}
_COMPARISONS = (*_ORDERINGS, "$eq", "$ne", "$in")
_OPERATORS = (*_COMPARISONS, "$contains", *_JUNCTIONS)
_NUMERAL = "^-?[0-9]{1,100}([.][0-9]{1,100})?$"


class Condition:
    """A filter as an SQL test of the column `meta`, and its parameters. The test is never null."""

    def __init__(self, where: Mapping[str, Any]) -> None:
        self.params: dict[str, Any] = {}
        self._conditions = 0
        self.sql = self._test((), where)

    def _test(self, path: Path, wanted: Any) -> str:
        if not _has_operator(wanted):
            return self._compare(path, "$contains", wanted)
        tests = (
            self._operator(path, name, each) if name.startswith("$") else self._test((*path, name), each)
            for name, each in wanted.items()
        )
        return f"({' AND '.join(tests)})"

    def _operator(self, path: Path, name: str, operand: Any) -> str:
        if name not in _OPERATORS:
            raise ValueError(
                f"has an operator that is not known. Choose from {', '.join(_OPERATORS)}; "
                "inside $contains, a name that starts with $ is a plain key"
            )
        if name in _JUNCTIONS:
            if not (
                isinstance(operand, list) and operand and all(isinstance(x, dict) and x for x in operand)
            ):
                raise ValueError(f"needs a list of filters after {name}, with none of them empty")
            return f"({_JUNCTIONS[name].join(self._test(path, each) for each in operand)})"
        if not path and name != "$contains":
            raise ValueError(f'needs a field before {name}, as in {{"priority": {{"{name}": ...}}}}')
        return self._compare(path, name, operand)

    def _compare(self, path: Path, name: str, operand: Any) -> str:
        self._conditions += 1
        if self._conditions > MAX_CONDITIONS:
            raise ValueError(f"has more than {MAX_CONDITIONS} conditions; $in takes a long list as one")
        if name == "$contains":
            for key in reversed(path):
                operand = {key: operand}
            return f"meta @> {self._bind(Jsonb(operand))}"
        field = f"coalesce(meta #> {self._bind(list(path))}::text[], 'null')"
        if name == "$in":
            return self._among(field, operand)
        if name in _ORDERINGS:
            return self._ordered(field, name, operand)
        return f"{field} {'=' if name == '$eq' else '<>'} {self._bind(Jsonb(operand))}"

    def _among(self, field: str, choices: Any) -> str:
        if not isinstance(choices, list) or len(choices) > MAX_CHOICES:
            raise ValueError(f"needs a list of at most {MAX_CHOICES:,} values after $in")
        chosen = f"= ANY({self._bind([json.dumps(each) for each in choices])}::jsonb[])"
        return f"""({field} {chosen} OR CASE WHEN jsonb_typeof({field}) <> 'array' THEN false
            ELSE EXISTS (SELECT FROM jsonb_array_elements({field}) item WHERE item {chosen}) END)"""

    def _ordered(self, field: str, name: str, bound: Any) -> str:
        kind, text, sign = f"jsonb_typeof({field})", f"({field} #>> '{{}}')", _ORDERINGS[name]
        if isinstance(bound, str):
            return f"""({kind} = 'string' AND {text} COLLATE "C" {sign} {self._bind(bound)}::text)"""
        if isinstance(bound, bool) or not isinstance(bound, int | float):
            raise ValueError(f"needs a number or a string after {name}")
        # A CSV import stores its numbers as strings. A cast that failed would quote the value in the log.
        return f"""CASE WHEN {kind} = 'number' OR {kind} = 'string' AND {text} ~ '{_NUMERAL}'
            THEN {text}::numeric {sign} {self._bind(Jsonb(bound))}::numeric ELSE false END"""

    def _bind(self, value: Any) -> str:
        name = f"where_{len(self.params)}"
        self.params[name] = value
        return f"%({name})s"


def _has_operator(wanted: Any) -> bool:
    return isinstance(wanted, dict) and any(
        name.startswith("$") or _has_operator(each) for name, each in wanted.items()
    )


def _well_formed(where: dict[str, Any]) -> dict[str, Any]:
    Condition(where)
    return where


Where = Annotated[Metadata, AfterValidator(_well_formed)]


def refuse_missing_dollar(view: View, where: Mapping[str, Any]) -> None:
    """Refuse {"priority": {"gte": 3}} where it can only be a mistake: priorities are stored, and none is an object.

    Where one is an object, "gte" may be the application's own key, and containment keeps its meaning.
    """
    for path, name in islice(_bare_comparisons((), where), MAX_CONDITIONS):
        having = (
            """SELECT FROM content WHERE scope_id = %(scope)s AND jsonb_typeof(meta #> %(path)s::text[])"""
        )
        if view.value(
            f"SELECT NOT EXISTS ({having} = 'object') AND EXISTS ({having} <> 'null')", path=list(path)
        ):
            raise InvalidInput(f'`where` has "{name}" for a field that holds no object. Write "${name}".')


def lacks_a_dollar(where: Mapping[str, Any]) -> bool:
    """Whether `refuse_missing_dollar` has anything to look up."""
    return any(_bare_comparisons((), where))


def _bare_comparisons(path: Path, wanted: Any) -> Iterator[tuple[Path, str]]:
    for name, each in wanted.items() if isinstance(wanted, dict) else ():
        if name in _JUNCTIONS:
            for alternative in each:
                yield from _bare_comparisons(path, alternative)
        elif path and f"${name}" in _COMPARISONS:
            yield path, name
        elif not name.startswith("$"):
            yield from _bare_comparisons((*path, name), each)
