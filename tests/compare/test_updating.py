"""An update loses no kernel: not to another run, not to an input that was half read, and not to a kill."""

import json
import threading
from pathlib import Path

import pytest
from building import ONE_WARP, ffmas, kernel, loop

import sassperf
from sassperf.compare import checking
from sassperf.errors import InputError
from sassperf.files import locked

BASELINE = Path("b.json")


def build(**lengths):
    return "".join(kernel(loop(*ffmas(length)), name=name) for name, length in lengths.items())


def verdicts(text):
    return {each.name: each.verdict for each in sassperf.check(text, BASELINE).kernels}


def update(text, only=None):
    return sassperf.check(text, BASELINE, sassperf.Options(kernel=only), update=True)


def meanwhile(monkeypatch, action):
    """Runs `action` once, while the next run reads its inputs."""
    summarise_inputs = checking.summarise_inputs

    def interrupted(*arguments):
        monkeypatch.setattr(checking, "summarise_inputs", summarise_inputs)
        action()
        return summarise_inputs(*arguments)

    monkeypatch.setattr(checking, "summarise_inputs", interrupted)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sassperf.check(build(a=4, b=5), BASELINE, ONE_WARP, update=True)


def test_overlapping_updates_both_last(monkeypatch):
    slower = build(a=12, b=13)
    meanwhile(monkeypatch, lambda: update(slower, "b"))
    assert update(slower, "a").updated
    assert verdicts(slower) == {"a": "unchanged", "b": "unchanged"}


def test_an_update_waits_for_the_one_that_is_writing():
    other = threading.Thread(target=update, args=(build(a=12, b=5),))
    before = BASELINE.read_bytes()
    with locked(BASELINE):
        other.start()
        other.join(0.5)
        assert (other.is_alive(), BASELINE.read_bytes()) == (True, before)
    other.join()
    assert BASELINE.read_bytes() != before


@pytest.mark.parametrize("exists", [True, False])
def test_an_update_does_not_undo_a_baseline_stored_meanwhile(monkeypatch, exists):
    def store_another():
        BASELINE.unlink(missing_ok=True)
        sassperf.check(build(c=4), BASELINE, sassperf.Options(warps=2), update=True)

    if not exists:
        BASELINE.unlink()
    meanwhile(monkeypatch, store_another)
    with pytest.raises(InputError, match="another run has just"):
        update(build(a=4))
    assert verdicts(build(c=4)) == {"c": "unchanged"}


def test_a_listing_that_was_cut_short_drops_no_kernel():
    whole, before = build(a=4, b=5), BASELINE.read_bytes()
    result = update(whole[: whole.index("EXIT")].rpartition("\n")[0] + "\n")
    assert (result.updated, BASELINE.read_bytes()) == (False, before)
    assert "b@sm_90 is missing, and part of the input was not read" in result.errors[0].message


def test_a_kill_between_the_two_files_leaves_the_old_baseline_whole(monkeypatch):
    move = Path.replace

    def killed_at_the_second(draft, target):
        if Path(target).name == BASELINE.name:
            raise KeyboardInterrupt
        return move(draft, target)

    monkeypatch.setattr(Path, "replace", killed_at_the_second)
    with pytest.raises(KeyboardInterrupt):
        update(build(a=12, b=5))
    BASELINE.write_text(json.dumps({**json.loads(BASELINE.read_text()), "model_digest": "0"}))
    assert verdicts(build(a=12, b=5)) == {"a": "regressed", "b": "unchanged"}
