"""How to read the counted properties of a type of struct with few calls from Python."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

import bpy

from .geometry import is_numeric
from .ignored import counted_properties

Getter = Callable[[Any], Sequence[Any]]


@dataclass(frozen=True)
class Layout:
    is_block: bool
    names: list[str]
    """The names of the scalars, the vectors and the others, in that order."""
    scalars: Getter
    vectors: Getter
    others: Getter
    """Reads the matrices and the sets of enum flags."""
    pointers: Getter
    collections: Getter
    paths: Getter
    readers: Getter
    """Reads the strings that may name a custom property."""
    columns: list[Any]
    """The properties to read in bulk: all of them if all are numeric, and otherwise none."""


@cache
def layout_of(kind: Any, in_finishing: bool = False) -> Layout:
    properties, names = counted_properties(kind, in_finishing=in_finishing), defaultdict(list)
    for each in properties:
        names[_sort_of(each)].append(each.identifier)
    readers = [n for n in names["scalars"] if n in ("data_path", "expression", "attribute_name")]
    sorts = "scalars", "vectors", "others", "pointers", "collections", "paths"
    return Layout(
        is_block=issubclass(kind, bpy.types.ID),
        names=[*names["scalars"], *names["vectors"], *names["others"]],
        readers=_getter(readers),
        columns=properties if all(map(is_numeric, properties)) else [],
        **{sort: _getter(names[sort]) for sort in sorts},
    )


def _sort_of(each: Any) -> str:
    if each.type in ("POINTER", "COLLECTION"):
        return f"{each.type.lower()}s"
    if each.type == "STRING" and each.subtype in ("FILE_PATH", "DIR_PATH"):
        return "paths"
    if getattr(each, "is_array", False):
        return "others" if each.array_dimensions[1] or each.subtype == "MATRIX" else "vectors"
    return "others" if each.is_enum_flag else "scalars"


def _getter(names: list[str]) -> Getter:
    """Return a getter that always gives a sequence, as `attrgetter` does only from two names on."""
    return attrgetter(*names) if names[1:] else lambda struct: [getattr(struct, n) for n in names]
