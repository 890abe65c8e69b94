"""`sassperf gpus`."""

import argparse

from sassperf.cli import flags
from sassperf.cli.console import DONE
from sassperf.machine.catalog import architectures, default_product, load_gpu, products
from sassperf.report.documents import json_document
from sassperf.report.gpus import figures_of, gpu_list, gpu_sheet, summary_of

NO_RESULTS = {"gpus": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="show every figure of this GPU, with its origin")
    add("--tables", metavar="FILE", help="check your own table, and show every figure that results")
    flags.add_output(parser, "table", "json")


def run(arguments: argparse.Namespace) -> int:
    as_json = arguments.format == "json"
    if arguments.name is not None or arguments.tables is not None:
        gpu = load_gpu(arguments.name, tables=arguments.tables)
        print(
            json_document((), gpus=[summary_of(gpu)], figures=figures_of(gpu)) if as_json else gpu_sheet(gpu)
        )
        return DONE
    defaults = {arch: default_product(arch) for arch in architectures()}
    gpus = sorted(map(load_gpu, products()), key=lambda gpu: architectures().index(gpu.arch))
    if as_json:
        known = [{"arch": arch, "default": product} for arch, product in defaults.items()]
        print(json_document((), gpus=list(map(summary_of, gpus)), architectures=known))
    else:
        print(gpu_list(gpus, defaults.values()))
    return DONE
