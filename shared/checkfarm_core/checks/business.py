"""What a check expects of the state that its app has persisted."""

import json
import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from checkfarm_core.checks.documents import Unquoted
from checkfarm_core.checks.kinds.value import BOOLEANS
from checkfarm_core.checks.parts import Name, OneOrMany, Part, mistake


def _typed(value: Any) -> Any:
    """An unquoted number or boolean is one."""
    if isinstance(value, dict | list):
        raise mistake("A field holds one value.", "Write a text, a number, true, false or null.")
    if not isinstance(value, Unquoted):
        return value
    try:
        number = json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        number = None
    is_number = type(number) is int or (type(number) is float and math.isfinite(number))
    return number if is_number else BOOLEANS.get(value.lower(), str(value))


Scalar = Annotated[StrictBool | StrictInt | StrictFloat | StrictStr | None, BeforeValidator(_typed)]


def same(found: object, expected: object) -> bool:
    """1 and 1.0 are, and 1 and true are not."""
    return found == expected and isinstance(found, bool) == isinstance(expected, bool)


class FieldExpectation(Part):
    field: Name
    equals: Scalar

    def __str__(self) -> str:
        return f"{self.field} equals {json.dumps(self.equals, ensure_ascii=False)}"


class Business(Part):
    adapter: Name = Field(description="One in .mobster/fixtures.json")
    fixture: Name = Field(description="One of its starting states")
    expect: Annotated[tuple[FieldExpectation, ...], Field(max_length=20), OneOrMany] = ()
    state: dict[str, Scalar] = Field(default={}, description="Filled in from that starting state")
