"""From bytes to rows: files, their packing, and the kinds of table that they hold.

Finding files: `paths`, `object_storage`, `folders`, `copies`, `lake_tables`, `partitions`.
Opening one: `files` unpacks it, and `detection` tells what kind of `table` it holds.
The kinds: `columnar`, and on top of `text` also `delimited`, `jsonlines`, `apache`, `w3c` and `sequences`.
For `delimited`: `header`, `quotes`, `cut_time`. For `apache`: `byte_search`, `slices`.
Values that are not plain: `nested` records, `list_columns`, and what else `cells` may hold.
"""
