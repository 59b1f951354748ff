"""Proofs that travel: files that :mod:`reflr.checker` checks without the rest of reflr."""

from reflr.proof_files.writing import write_proof

__all__ = ["write_proof"]
