"""A command's options, generated from the fields of a Struct: their names, their help, and reading what was typed."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, get_type_hints

import msgspec.inspect as types
from msgspec import Struct

from spark_profiler.cli.options import HOW, Text, Texts, distinct_pairs, names_in, option, renamed, words
from spark_profiler.formats.typed.reader import LIST_TYPES, choices_of, read_value
from spark_profiler.formats.yaml import word_of

# An option that is repeated names one item each time.
_SINGULARS = {
    "aliases": "alias",
    "columns": "column",
    "domains": "domain",
    "stand_ins": "stand_in",
    "tables": "table",
}
_LONGEST_DEFAULT = 12


class FieldOption(NamedTuple):
    """The option for one field. `hint` is the field's Python type, and `field` is msgspec's description of it."""

    field: types.Field
    hint: Any
    flag: str
    panel: str

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def description(self) -> str:
        return _metadata(self.field.type).get("description", "")

    def annotation(self) -> Any:
        """For typer. Values stay text there, so that a command reads them as a job file does."""
        if self._is(types.BoolType):
            return Annotated[bool | None, option(self.panel, self._help(), f"{self.flag}/--no-{self.flag[2:]}")]
        given = Texts if self._is_repeated else Text
        return Annotated[given, option(self.panel, self._help(), self.flag, metavar=self._metavar())]

    def value_of(self, typed: Any) -> Any:
        """The field's value. A word that is no valid choice is left for the operation to refuse."""
        if self._is(types.BoolType):
            return typed
        if self._is_word_list:
            return words(typed)
        if self._is(types.LiteralType):
            return {word_of(word): word for word in self._words}.get(word_of(typed), typed)
        if self._is_list_of_lists:
            typed = [names_in(text) for text in typed]
        if self._has(types.DictType):
            typed = dict(map(renamed, typed)) if self._has(LIST_TYPES) else distinct_pairs(self.flag[2:], typed)
        return read_value(typed, self.hint, self.flag)

    @property
    def _choices(self) -> list[types.Type]:
        return choices_of(self.field.type)

    def _is(self, kind: Any) -> bool:
        return all(isinstance(choice, kind) for choice in self._choices)

    def _has(self, kind: Any) -> bool:
        return any(isinstance(choice, kind) for choice in self._choices)

    @property
    def _words(self) -> list[Any]:
        """The values of a Literal, or of the items of a list of them."""
        first = self._choices[0]
        item = choices_of(first.item_type)[0] if isinstance(first, LIST_TYPES) else first
        return list(item.values) if isinstance(item, types.LiteralType) else []

    @property
    def _is_word_list(self) -> bool:
        return self._is(LIST_TYPES) and bool(self._words)

    @property
    def _is_list_of_lists(self) -> bool:
        first = self._choices[0]
        return isinstance(first, LIST_TYPES) and isinstance(first.item_type, LIST_TYPES)

    @property
    def _is_repeated(self) -> bool:
        return self._has(LIST_TYPES | types.DictType) and not self._is_word_list

    def _help(self) -> str:
        text, default = self.description, self.field.default
        if self._is_repeated:
            return f"{text.rstrip('.')}; repeatable."
        if self._is_word_list:
            return f"{text.rstrip('.')}: any of {','.join(self._words)}."
        if default is True:
            return f"{text} Default: on."
        if default and isinstance(default, str | int | float) and len(str(default)) <= _LONGEST_DEFAULT:
            return f"{text} Default: {default}."
        return text

    def _metavar(self) -> str:
        if self._has(types.DictType):
            return "NAME[=OTHER]" if self._has(LIST_TYPES) else "NAME=VALUE"
        if self._is_word_list or self._is_list_of_lists:
            return "LIST"
        if self._is(types.LiteralType):
            return f"[{'|'.join(self._words)}]"
        if self._has(types.IntType | types.FloatType):
            return "N" if self._is(types.IntType) else "NUMBER"
        return "TEXT"


def options_of(struct: type[Struct], skipped: Collection[str], flags: Mapping[str, str]) -> Iterator[FieldOption]:
    """An option for each field that is not `skipped`. `flags` are those that are not named like their fields."""
    described, hints = types.type_info(struct), get_type_hints(struct, include_extras=True)
    assert isinstance(described, types.StructType)
    for field in described.fields:
        if field.name not in skipped:
            usual = _SINGULARS.get(field.name, field.name).replace("_", "-")
            flag, panel = flags.get(field.name, f"--{usual}"), _metadata(field.type).get("panel", HOW)
            yield FieldOption(field, hints[field.name], flag, panel)


def help_of(struct: type[Struct], name: str) -> str:
    """The description of one field."""
    (found,) = (one for one in options_of(struct, (), {}) if one.name == name)
    return found.description


def _metadata(kind: types.Type) -> dict[str, Any]:
    if not isinstance(kind, types.Metadata):
        return {}
    return (kind.extra_json_schema or {}) | (kind.extra or {})
