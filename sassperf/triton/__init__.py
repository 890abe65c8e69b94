"""Ranks the configurations of a Triton kernel by their estimated time, with no GPU and no PyTorch."""

from sassperf.triton.releases import check_triton

check_triton()

from sassperf.triton.buffers import Buffer  # noqa: E402
from sassperf.triton.ranking import GuessWarning, Ranked, Ranking, Rejected, RejectedWarning, rank  # noqa: E402
from sassperf.triton.tuning import autotune  # noqa: E402

__all__ = ["Buffer", "GuessWarning", "Ranked", "Ranking", "Rejected", "RejectedWarning", "autotune", "rank"]
