"""From bytes to rows: files, their packing, and the kinds of table that they hold.

`paths` and `folders` find files, `files` unpacks them, and `detection` tells what kind of `table` each holds.
The kinds: `columnar`, and on top of `text` also `delimited`, `jsonlines`, `access_logs` and `w3c`.
"""
