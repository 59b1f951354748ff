"""The ``reflr`` command."""

import argparse
from collections.abc import Sequence
from importlib.util import find_spec

from reflr import __version__
from reflr.demo import demo


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="reflr", description="Logistic regression, proved.")
    parser.add_argument("--version", action="version", version=f"reflr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    walk = commands.add_parser("demo", help="walk the six steps on Fisher's irises")
    walk.add_argument("--figure", metavar="FILE", help="save the boundary and the loss curve")
    figure = parser.parse_args(arguments).figure
    if figure is not None and find_spec("matplotlib") is None:
        parser.error('--figure needs matplotlib. In a clone of reflr, run: pip install ".[plot]"')
    try:
        demo(figure)
    except (OSError, ValueError) as error:  # a missing folder, or an unknown format
        parser.exit(1, f"reflr: {error}\n")


if __name__ == "__main__":
    main()
