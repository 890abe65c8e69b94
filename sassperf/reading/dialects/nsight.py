"""The source page of Nsight Compute, as CSV. Its branches name absolute addresses."""

import csv
import re
from collections.abc import Iterable, Iterator

from sassperf.isa.instruction import Instruction
from sassperf.reading.layout import Row, lay_out
from sassperf.reading.piece import UNNAMED, Piece
from sassperf.reading.problems import quote
from sassperf.reading.text import sections

_KERNEL = re.compile(r'Kernel Name"?[,;\t] *+(?:"([^"\n]*+)"|([^,;\t\n]*+)).*+')
_COLUMNS = re.compile(r'Address"? *+([,;\t]) *+"?Source\b')
_ADDRESS = re.compile(r"(?:0x)?[0-9a-fA-F]{1,16}")


def recognises(head: str) -> bool:
    return bool(_COLUMNS.search(head))


def split(chunks: Iterable[str], input: str) -> Iterator[Piece]:
    for heading, line, text in sections(chunks, input, (_KERNEL,)):
        if _COLUMNS.search(text):
            name = (heading[1] or heading[2] or "").strip() if heading else ""
            yield Piece(input, name or UNNAMED, None, text, _read, line)


def _read(piece: Piece) -> tuple[Instruction, ...]:
    columns = _COLUMNS.search(piece.text)
    assert columns
    header_index = piece.text.count("\n", 0, columns.start())
    header, *lines = piece.text.split("\n")[header_index:]
    column = header[: header.rindex(columns[0])].count(columns[1])
    rows: list[Row] = []
    load_address = 0
    for index, line in enumerate(lines, header_index + 1):
        try:
            cells = next(csv.reader([line], delimiter=columns[1], skipinitialspace=True), [])[column:]
        except csv.Error as error:
            raise piece.error(f"cannot parse {quote(line)}: {error}", index) from None
        if len(cells) < 2 or not cells[0].strip() or _COLUMNS.search(line):
            continue
        if not _ADDRESS.fullmatch(cells[0].strip()):
            raise piece.error(f"{quote(cells[0])} is not an address", index)
        if not rows:
            load_address = int(cells[0], 16)
        rows.append(Row(index, cells[1].strip(), int(cells[0], 16) - load_address))
    return lay_out(piece, rows, load_address)
