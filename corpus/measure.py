"""Check and time what corpus.build compiled: `python -m corpus.measure FOLDER`. Needs an H100."""

import argparse
from pathlib import Path

from corpus.bench import Bench
from corpus.experiments import EXPERIMENTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=EXPERIMENTS)
    options = parser.parse_args()
    for name in [options.only] if options.only else EXPERIMENTS:
        with (options.folder / f"{name}.timings.csv").open("w", newline="", buffering=1) as rows:
            EXPERIMENTS[name](Bench(options.folder, rows))


if __name__ == "__main__":
    main()
