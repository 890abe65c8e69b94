from collections import Counter

import pytest

from corpus.advice.__main__ import holds, measured, promised
from corpus.advice.cases import build, cases
from sassperf.readers.tools import find_tools


@pytest.mark.skipif(not all(map(find_tools, ("nvcc", "nvdisasm"))), reason="needs nvcc and nvdisasm")
def test_most_of_each_rules_promises_held_on_an_h100(tmp_path):
    build(tmp_path)
    promises = promised(tmp_path)
    gains = measured()
    misses = Counter(case.rule for case in cases() if not holds(promises[case.name], gains[case.name]))
    assert {rule for rule, number in misses.items() if number > 1} <= {"needless-fence"}
