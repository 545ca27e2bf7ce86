"""Files with one visit a line, whose words are the items in the order in which they were viewed."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.header import SEPARATOR_NAMES
from itemgraph.logs.formats.list_columns import filtered_lists
from itemgraph.logs.formats.table import Block, Columns
from itemgraph.logs.formats.text import Text
from itemgraph.logs.ids import as_text, matches

# SPMF ends a set of items with -1 and a line with -2, and may put a time like <3> before a set.
_MARK = r"^(-1|-2|<\d+>|)$"
_SPMF_LINE = re.compile(rb"\s-[12]\s*$|^@(CONVERTED_FROM_|ITEM=)", re.MULTILINE)
_SPMF_COMMENT_OR_BLANK = r"^([#%@]|$)"
# In any other file, #tea and @shop are items.
_COMMENT_OR_BLANK = r"^([#%]+(\s|$)|$)"
_COMMA_LIST = re.compile(rb"[^\s,]+(, ?[^\s,]+)+,*\s*")


class Sequences(Text):
    kind = "one visit a line"
    layout_name = "sequences"

    def __init__(self, file: File, head: bytes, start: int, separator: str | None) -> None:
        super().__init__(file, ["each line", "its words"], start)
        lines = [line for line in head.splitlines()[:100] if re.search(rb"\S[\s,]+\S", line)]
        if not separator and 2 * sum(bool(_COMMA_LIST.fullmatch(line)) for line in lines) > len(lines):
            separator = ","
        self.separator = SEPARATOR_NAMES.get(separator or "", separator)
        self._no_visit = _SPMF_COMMENT_OR_BLANK if _SPMF_LINE.search(head) else _COMMENT_OR_BLANK

    def spans(self, size: int) -> Sequence[range | None]:
        """A visit is known by its line, which only a reader of the whole file knows."""
        return [None]

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        block = self.checked(block, skip_bad)
        lines = pc.utf8_trim_whitespace(pa.array(bytes(block.data).splitlines(), pa.string()))
        numbers = np.flatnonzero(~matches(lines, self._no_visit))
        lines = lines.take(numbers)
        words = pc.split_pattern(lines, self.separator) if self.separator else pc.utf8_split_whitespace(lines)
        visits = pc.binary_join_element_wise(self.file.typed, as_text(numbers + block.before), ":")
        items = filtered_lists(words, ~matches(words.flatten(), _MARK))
        return {column: (visits, items)[column] for column in columns}, bool(block.cut_off)
