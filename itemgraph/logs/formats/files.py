"""Files as streams of UTF-8, however they are packed."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.progress import Advance
from itemgraph.logs.formats.paths import Location

HEAD_BYTES = 2**17
REPLAY_BYTES = 2**26
WORKBOOK = "{} is a workbook. Save its sheet as CSV, and give that file."
PACKED = r"\.(zip|gz|bz2|xz|zst|zstd|lz4)"
ZIP = b"PK\x03\x04"

_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    # pzstd starts with a frame that readers skip.
    b"\x50\x2a\x4d\x18": partial(pa.CompressedInputStream, compression="zstd"),
    b"\x04\x22\x4d\x18": partial(pa.CompressedInputStream, compression="lz4"),
}


class CutOff(ItemgraphError):
    """An archive ends too soon, or is damaged from some point on."""


def unwatched(amount: float) -> None:
    """Progress that nobody follows."""


@dataclass(frozen=True)
class File:
    """A file, an object in storage, or a member of a zip archive.

    Attributes:
        typed: its path as the user would type it. Messages and reports use `name`.
        size: in the units of progress.
    """

    typed: str
    path: Location
    size: int
    member: str | None = None
    encoding: str | None = None

    @property
    def name(self) -> str:
        return path_without_people(self.typed)

    @property
    def base_name(self) -> str:
        return (self.member or self.path.name).rpartition("/")[2].lower()

    @property
    def is_plain(self) -> bool:
        """Whether its text can be read from any byte on."""
        if self.member or self.encoding:
            return False
        with self.open() as raw:
            return _unpacker(raw) is None

    @contextmanager
    def open(self) -> Iterator[Any]:
        with ExitStack() as stack:
            try:
                raw: Any = stack.enter_context(self.path.open("rb"))
                if self.member:
                    raw = stack.enter_context(zipfile.ZipFile(raw).open(self.member))
            except (OSError, RuntimeError, zipfile.BadZipFile) as error:
                reason = getattr(error, "strerror", "it is damaged or has a password")
                raise ItemgraphError(f"Cannot read {self.name}: {reason}.") from None
            yield raw

    def chunks(self, size: int, advance: Advance = unwatched, span: range | None = None) -> Iterator[bytes]:
        """The text, in pieces of at most about `size` bytes. Only a plain file has spans."""
        if span is not None:
            with self.open() as raw:
                raw.seek(span.start)
                yield from (raw.read(min(size, span.stop - start)) for start in span[::size])
        elif self.encoding:
            try:
                pieces = codecs.iterdecode(self.unpacked(size, advance), self.encoding)
                yield from (piece.encode() for piece in pieces)
            except UnicodeError:
                raise ItemgraphError(
                    f"{self.name} is not {self.encoding}. Check {named('encoding')}."
                ) from None
        else:
            yield from self.unpacked(size, advance)

    def unpacked(self, size: int, advance: Advance = unwatched) -> Iterator[bytes]:
        with self.open() as raw:
            try:
                unpack = _unpacker(raw)
                done = 0
                # Unlike read, read1 hands over what it has unpacked before it meets the damage, and does not
                # sit out a signal while a pipe is slow.
                read = (unpack(raw) if unpack else raw).read1
                while chunk := read(size):
                    reached = raw.tell() if self.size and not raw.closed else done + len(chunk)
                    advance(reached - done)
                    done = reached
                    yield chunk
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
                raise CutOff(f"{self.name} is cut off or damaged.") from None


@dataclass
class _Stream:
    """The chunks that a pipe has given so far, perhaps with its error, and those still to come."""

    kept: list[bytes | CutOff] = field(default_factory=list)
    unread: Iterator[bytes] | None = None


@dataclass(frozen=True)
class Pipe(File):
    """Standard input, or another stream that can be read only once. Its start is kept, to be read again."""

    _stream: _Stream = field(default_factory=_Stream, compare=False)

    @property
    def is_plain(self) -> bool:
        return False

    @contextmanager
    def open(self) -> Iterator[Any]:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if self.path == Path("-") else stack.enter_context(super().open())
            yield raw if hasattr(raw, "peek") else io.BufferedReader(raw)

    def unpacked(self, size: int, advance: Advance = unwatched) -> Iterator[bytes]:
        kept = self._stream.kept
        given = 0
        for number in itertools.count():
            chunk = kept[number] if number < len(kept) else self._next_chunk()
            if number == len(kept) and given < REPLAY_BYTES:
                kept.append(chunk)
            if isinstance(chunk, CutOff):
                raise chunk
            if not chunk:
                return
            given += len(chunk)
            advance(len(chunk))
            yield chunk

    def _next_chunk(self) -> bytes | CutOff:
        if self._stream.unread is None:
            self._stream.unread = super().unpacked(8 * HEAD_BYTES)
        try:
            return next(self._stream.unread, b"")
        except CutOff as error:
            return error


def files_at(path: Location, encoding: str | None) -> list[File]:
    """The file at a path or, for a zip archive, its members."""
    encoding = _unless_utf8(encoding)
    if path == Path("-"):
        return [Pipe("standard input", path, 0, None, encoding)]
    if not path.is_file():
        return [Pipe(str(path), path, 0, None, encoding)]
    size = path.stat().st_size if isinstance(path, Path) else path.size or 0
    file = File(str(path), path.absolute(), size, None, encoding)
    with file.open() as raw:
        return _members(file, raw) if raw.read(len(ZIP)) == ZIP else [file]


def _members(archive: File, raw: Any) -> list[File]:
    try:
        entries = {entry.filename: entry for entry in zipfile.ZipFile(raw).infolist()}
    except zipfile.BadZipFile:
        raise ItemgraphError(f"{archive.name} is a cut-off or damaged zip archive. Fetch it again.") from None
    if "[Content_Types].xml" in entries or "mimetype" in entries:
        raise ItemgraphError(WORKBOOK.format(archive.name))
    names = [name for name in sorted(entries) if not name.endswith("/")]
    names = [name for name in names if not any(map(is_hidden, name.removeprefix("./").split("/")))]
    return [
        replace(
            archive,
            typed=f"{archive.typed}/{name}" if len(names) > 1 else archive.typed,
            size=entries[name].file_size,
            member=name,
        )
        for name in names
    ]


def local_paths(files: Iterable[File | None]) -> list[Path]:
    """Where these files lie on disk, so that no output replaces one."""
    paths = [file.path for file in files if file and not isinstance(file, Pipe)]
    return [path for path in dict.fromkeys(paths) if isinstance(path, Path)]


def is_hidden(name: str) -> bool:
    """What systems and export jobs leave beside data: .DS_Store, __MACOSX, _SUCCESS, ~$lock."""
    is_partition = name.startswith("_") and "=" in name
    return name.startswith((".", "_", "~$")) and not is_partition


def _unpacker(raw: Any) -> Any:
    start = raw.peek(8)
    return next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), None)


def _unless_utf8(encoding: str | None) -> str | None:
    """The encoding, unless it is UTF-8."""
    try:
        "".encode(encoding or "utf-8")
        name = codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise ItemgraphError(
            f"Unknown {named('encoding')} {encoding!r}. Try cp1252, latin-1 or utf-16."
        ) from None
    return None if name.startswith("utf-8") else encoding
