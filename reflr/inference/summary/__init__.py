"""The table of coefficients.

- ``coefficients``: its numbers.
- ``printing``: its rows and notes.
- ``side_by_side``: several in one table.
- ``matching_hints``: the notes on rows that look like matched sets.
- ``variance_inflation``: the note on nearly dependent columns.
"""
