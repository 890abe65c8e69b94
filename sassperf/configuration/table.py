"""Reads typed values out of a TOML table, with messages that name the file and the key."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn, TypeVar

from sassperf.errors import InputError, UsageError

Value = TypeVar("Value")


class Table:
    """Each reader gives None for a key that is absent. `finish` refuses the keys that nobody asked for."""

    def __init__(self, file: str, values: Mapping[str, Any], prefix: str = "") -> None:
        self.file = file
        self._values = values
        self._prefix = prefix
        self._asked: list[str] = []
        self._children: list[Table] = []

    def fail(self, key: str, cause: str) -> NoReturn:
        raise InputError(self.file, f"{self._prefix}{key}: {cause}")

    def value(self, key: str, form: str, is_valid: Callable[[Any], object]) -> Any:
        self._asked.append(key)
        value = self._values.get(key)
        if value is not None and not is_valid(value):
            self.fail(key, f"expected {form}, not {value!r}")
        return value

    def checked(self, key: str, value: Value | None, check: Callable[[Value], object]) -> Value | None:
        """Puts the file and the key before the UsageError that `check` raises."""
        try:
            if value is not None:
                check(value)
        except UsageError as error:
            self.fail(key, str(error))
        return value

    def text(self, key: str) -> str | None:
        text: str | None = self.value(key, "a string", lambda value: isinstance(value, str))
        return text

    def texts(self, key: str) -> tuple[str, ...] | None:
        texts = self.value(key, "a list of strings", lambda value: is_list_of(value, str))
        return None if texts is None else tuple(texts)

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        choice: str | None = self.value(key, f"one of {', '.join(choices)}", tuple(choices).__contains__)
        return choice

    def whole(self, key: str, least: int) -> int | None:
        form = f"a whole number from {least}"
        number: int | None = self.value(key, form, lambda value: type(value) is int and value >= least)
        return number

    def share(self, key: str) -> float | None:
        """Written in percent; returned from 0 to 1."""
        form = "a number of percent from 0 to 100"
        percent = self.value(key, form, lambda value: type(value) in (int, float) and 0 <= value <= 100)
        return None if percent is None else float(percent / 100)

    def pattern(self, key: str) -> str:
        """A regular expression, which must be there."""
        text = self.text(key)
        if text is None:
            self.fail(key, "is missing")
        try:
            re.compile(text)
        except (re.error, RecursionError, OverflowError) as error:
            self.fail(key, f"{text!r} is no regular expression: {error}")
        return text

    def table(self, key: str) -> "Table":
        values = self.value(key, "a table", lambda value: isinstance(value, dict))
        return self._child(values or {}, key)

    def tables(self, key: str) -> list["Table"]:
        entries = self.value(
            key, f"tables written [[{self._prefix}{key}]]", lambda value: is_list_of(value, dict)
        )
        return [self._child(values, f"{key}[{number}]") for number, values in enumerate(entries or (), 1)]

    def finish(self) -> None:
        for key in self._values:
            if key not in self._asked:
                self.fail(key, f"no such setting; here there are {', '.join(dict.fromkeys(self._asked))}")
        for child in self._children:
            child.finish()

    def _child(self, values: Mapping[str, Any], name: str) -> "Table":
        self._children.append(Table(self.file, values, f"{self._prefix}{name}."))
        return self._children[-1]


def is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(type(each) is kind for each in value)
