"""`triton.autotune`, with only the most promising configurations timed."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import triton

from sassperf.errors import UsageError
from sassperf.isa.launch import Caches, Indices
from sassperf.options import Options
from sassperf.triton.ranking import GuessWarning, rank_configs


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    *,
    top: int = 3,
    gpu: str = "auto",
    caches: Caches = "cold",
    indices: Indices = "random",
    prune_configs_by: Mapping[str, Any] | None = None,
    **options: Any,
) -> Callable[[Any], Any]:
    """Takes the place of `triton.autotune`, and takes its other arguments too.

    For each new key, Triton times only the `top` configurations with the shortest estimates, and any that
    fit but have no whole estimate. An `early_config_prune` of your own is applied first.
    """
    if not isinstance(top, int) or top < 1:
        raise UsageError(f"top must be a whole number from 1, not {top!r}")
    settings = Options(gpu=gpu, caches=caches, indices=indices)
    pruning = dict(prune_configs_by or {})
    own_prune = pruning.get("early_config_prune")

    def decorate(kernel: Any) -> Any:
        def prune(candidates: list[Any], positional: Mapping[str, Any], /, **keywords: Any) -> list[Any]:
            if own_prune:
                candidates = list(own_prune(candidates, positional, **keywords))
            # `torch.compile` traces this function without the grid, and no launch can be estimated then.
            if len(candidates) <= top or "grid" not in keywords:
                return candidates
            grid = keywords.pop("grid")
            keywords.pop("warmup", None)
            ranking = rank_configs(kernel, candidates, grid, tuple(positional.values()), keywords, settings)
            if message := ranking.overturned(top):
                warnings.warn(message, GuessWarning, stacklevel=2)
            unknown = [each.config for each in ranking.rejected if each.runs]
            # If none can run, Triton gets to say so in its usual way.
            return [each.config for each in ranking[:top]] + unknown or candidates

        chosen = pruning | {"early_config_prune": prune}
        return triton.autotune(list(configs), key, prune_configs_by=chosen, **options)(kernel)

    return decorate
