"""A comparison as GitHub-flavoured Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterable

from sassperf.compare.results import Comparison
from sassperf.compare.wording import explanation, label, outcome_with_times, remarks, summary
from sassperf.report.comparisons import HEADERS, caveats, figures, listed
from sassperf.words import printable, shorten

_NAME_WIDTH = 120
_MESSAGE_WIDTH = 500
# GitHub refuses a comment of over 65,536 characters.
_MOST_CHARACTERS_A_PART = 20_000
_PLAIN_WORD = re.compile(r"->|\(?[-+]?[A-Za-z0-9]+(?:[-_.'][A-Za-z0-9]+)*%?\)?[.,:;]?")
_PLAIN_CODE = re.compile(r"[\w .,:=@#*()\[\]/+-]+")


def comparison_markdown(comparison: Comparison) -> str:
    shown = listed(comparison)
    rows = [_row(*figures(each, comparison), code(label(each, _NAME_WIDTH))) for each in shown]
    heading = [_row(*HEADERS), "|---|--:|---|--:|---|---|"]
    reasons = [
        "\n".join(
            [f"- {code(label(each, _NAME_WIDTH))} ({each.arch}): {outcome_with_times(each, comparison)}"]
            + [f"  - {prose(reason)}" for reason in explanation(each)]
        )
        for each in shown
        if explanation(each)
    ]
    errors = [f"- Error: {prose(shorten(each.message, _MESSAGE_WIDTH))}" for each in comparison.errors]
    footer = [prose(line) for line in (*remarks(comparison), *caveats(comparison.kernels))]
    parts = [f"### sassperf: {summary(comparison)}", _capped(errors), _capped(rows and heading + rows)]
    return "\n\n".join(filter(None, (*parts, _capped(reasons), *footer)))


def code(text: str) -> str:
    """Whatever it holds, it is shown as it is: no markup, no end of a cell, no mention and no link."""
    text = printable(text)
    if _PLAIN_CODE.fullmatch(text):
        return f"`{text}`"
    return "<code>" + re.sub(r"[!-/:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", text) + "</code>"


def prose(text: str) -> str:
    """Our sentences quote users' names and paths, so any word that could be markup becomes code."""
    words = printable(text).split()
    return " ".join(
        word if _PLAIN_WORD.fullmatch(word) and "www." not in word else code(word) for word in words
    )


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _capped(entries: Iterable[str]) -> str:
    entries = list(entries)
    length = 0
    for number, entry in enumerate(entries):
        length += len(entry) + 1
        if length > _MOST_CHARACTERS_A_PART:
            return "\n".join([*entries[:number], "", f"And {len(entries) - number} more."])
    return "\n".join(entries)
