"""The ``reflr`` command."""

import argparse
from collections.abc import Sequence

from reflr import __version__
from reflr.demo import demo


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="reflr", description="Logistic regression, proved.")
    parser.add_argument("--version", action="version", version=f"reflr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="a refusal, a fit and its proof, on Fisher's irises")
    parser.parse_args(arguments)
    demo()


if __name__ == "__main__":
    main()
