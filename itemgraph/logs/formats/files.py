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
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.progress import Advance
from itemgraph.common.workers import Workers
from itemgraph.logs.formats.paths import Location

HEAD_BYTES = 2**17
START_BYTES = 2**12
REQUESTS_AT_ONCE = 32
REPLAY_BYTES = 2**26
WORKBOOK = "{} is a workbook. Save its sheet as CSV, and give that file."
PACKED = (".zip", ".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
ZIP = b"PK\x03\x04"
PARQUET = b"PAR1\x15"

_GZIP = b"\x1f\x8b"
_UNPACKERS: dict[bytes, Any] = {
    _GZIP: gzip.open,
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
        path: where it really lies, whatever links lead there.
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

    @cached_property
    def base_name(self) -> str:
        return (self.member or self.typed).replace("\\", "/").rpartition("/")[2].lower()

    @property
    def is_plain(self) -> bool:
        """Whether its text can be read from any byte on."""
        if self.member or self.encoding:
            return False
        with self.open() as raw:
            return _unpacker(raw) is None

    def open(self) -> Any:
        try:
            if self.member and isinstance(self.path, Path):
                return zipfile.ZipFile(self.path).open(self.member)
            raw = self.path.open("rb")
            return zipfile.ZipFile(raw).open(self.member) if self.member else raw
        except (OSError, RuntimeError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", "it is damaged or has a password")
            raise ItemgraphError(f"Cannot read {self.name}: {reason}.") from None

    def start(self) -> bytes:
        """The first few kilobytes of its text or of its Parquet footer, which show what it holds."""
        with self.open() as raw:
            start = raw.read(START_BYTES)
            if start.startswith(PARQUET) and self.size > 8:
                raw.seek(self.size - 8)
                raw.seek(max(self.size - 8 - int.from_bytes(raw.read(4), "little"), 0))
                return PARQUET + raw.read(START_BYTES)
        with suppress(zlib.error, CutOff):
            if start.startswith(_GZIP) and not self.encoding:
                return zlib.decompressobj(31).decompress(start, START_BYTES)
            is_text = not (self.encoding or start.startswith(tuple(_UNPACKERS)))
            return start if is_text else next(self.chunks(START_BYTES), b"")
        return b""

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
                if unpack is gzip.open and 0 < self.size <= HEAD_BYTES and (text := _gunzipped(raw, size)):
                    advance(self.size)
                    yield text
                    return
                done = 0
                # Unlike read, read1 hands over what it has unpacked before it meets the damage, and does not
                # sit out a signal while a pipe is slow.
                read = (unpack(raw) if unpack else raw).read1
                while chunk := read(size if unpack else min(size, self.size or size)):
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

    def open(self) -> Any:
        if self.path != Path("-"):
            return super().open()
        raw: Any = sys.stdin.buffer
        return nullcontext(raw if hasattr(raw, "peek") else io.BufferedReader(raw))

    def start(self) -> bytes:
        return b""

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
    return members_of(file_at(path, encoding))


def file_at(path: Location, encoding: str | None) -> File:
    if path == Path("-"):
        return Pipe("standard input", path, 0, None, unless_utf8(encoding))
    if not path.is_file():
        return Pipe(str(path), path, 0, None, unless_utf8(encoding))
    size = path.stat().st_size if isinstance(path, Path) else path.size or 0
    return File(str(path), path.resolve(), size, None, unless_utf8(encoding))


def members_of(file: File) -> list[File]:
    """The files in a zip archive, whatever it is called. Any other file stands for itself."""
    if file.member or isinstance(file, Pipe):
        return [file]
    with file.open() as raw:
        return _members(file, raw) if raw.read(len(ZIP)) == ZIP else [file]


def with_starts(files: Sequence[File]) -> Iterator[tuple[File, bytes]]:
    """Each file with its `start`. Objects in storage are asked for many at a time."""
    is_remote = len(files) > 1 and not isinstance(files[0].path, Path)
    starts = (
        Workers(REQUESTS_AT_ONCE, 0).map(File.start, files) if is_remote else (file.start() for file in files)
    )
    return zip(files, starts, strict=True)


def fetched_ahead(files: Sequence[File]) -> Iterable[File]:
    """The files, of which those in storage come with their first bytes at hand."""
    return files if isinstance(files[0].path, Path) else (file for file, _ in with_starts(files))


def _gunzipped(raw: Any, most_bytes: int) -> bytes:
    """A small file's text by one call, which is quicker than a stream; or nothing if that falls short."""
    unpacker = zlib.decompressobj(31)
    with suppress(zlib.error):
        text = unpacker.decompress(raw.read(), most_bytes)
        if unpacker.eof and not unpacker.unused_data:
            return text
    raw.seek(0)
    return b""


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
    paths = {str(file.path): file.path for file in files if file and not isinstance(file, Pipe)}
    return [path for path in paths.values() if isinstance(path, Path)]


def without_packing(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(PACKED) else name


def is_hidden(name: str) -> bool:
    """What systems and export jobs leave beside data: .DS_Store, __MACOSX, _SUCCESS, ~$lock."""
    is_partition = name.startswith("_") and "=" in name
    return name.startswith((".", "_", "~$")) and not is_partition


def _unpacker(raw: Any) -> Any:
    start = raw.peek(8)
    return _UNPACKERS.get(start[:2]) or _UNPACKERS.get(start[:4]) or _UNPACKERS.get(start[:5])


def unless_utf8(encoding: str | None) -> str | None:
    """The encoding, unless it is UTF-8."""
    try:
        "".encode(encoding or "utf-8")
        name = codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise ItemgraphError(
            f"Unknown {named('encoding')} {encoding!r}. Try cp1252, latin-1 or utf-16."
        ) from None
    return None if name.startswith("utf-8") else encoding
