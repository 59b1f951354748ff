"""``reflr vectors``: write the suite for other languages, and a proof of each expected answer."""

import json
import sys
from pathlib import Path

from reflr.audit import cases, vectors
from reflr.display import counted, listing
from reflr.display.progress import shows_progress, tracked
from reflr.proof_files import write_proof

PROVED_DIGITS = 30  # as many as optimum_decimal has


def write_vectors(file: Path | None) -> None:
    """To the file, or else to standard output."""
    text = json.dumps(vectors(), allow_nan=False) + "\n"
    if file is None:
        sys.stdout.write(text)
    else:
        file.write_text(text, encoding="utf-8")


@shows_progress
def write_proofs(folder: Path) -> None:
    """One file a case. The summary goes to standard error, as the vectors may be on the output."""
    folder.mkdir(parents=True, exist_ok=True)
    valid = cases(skip="invalid")
    for case in tracked(valid, len(valid)):
        write_proof(case.problem(), folder / f"{case.name}.json", PROVED_DIGITS)
    invalid = [case.name for case in cases() if case.verdict == "invalid"]
    print(f"Wrote {counted(len(valid), 'proof')} in {folder}.", file=sys.stderr)
    print(f"These cases are invalid input, so have no proof: {listing(invalid)}.", file=sys.stderr)
