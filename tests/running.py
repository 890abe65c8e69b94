"""Runs the command line in this process, and writes small listings for it."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import sassperf
from sassperf.cli import main

ROOT = Path(__file__).resolve().parent.parent
IMPORT_PATH = str(Path(sassperf.__file__).parent.parent)
"""Gives another process the sassperf under test, be it the checkout or the wheel."""
SAMPLES = ROOT / "samples"
HOSTILE_NAME = """ns::k</script><script>alert(1)</script>`|"\\N&lt;*a*[b](c)"""


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def document(self):
        return json.loads(self.out)


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as exit:
            status = exit.code
    return Run(status, out.getvalue(), err.getvalue())


def loop_listing(*body, name="kernel", arch="sm_90"):
    """A kernel that is one counted loop around `body`."""
    lines = [
        "IADD3 R2, R2, 0x1, RZ",
        *body,
        "ISETP.NE.AND P0, PT, R2, c[0x0][0x210], PT",
        "@P0 BRA 0x0",
        "EXIT",
    ]
    code = [f"[B------:R-:W-:-:S04] /*{16 * n:04x}*/ {text} ;" for n, text in enumerate(lines)]
    return "\n".join([f"code for {arch}", f"Function : {name}", *code, ""])
