"""Files: nothing is half written, nothing of the user's is overwritten, and reading is bounded."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

PathLike: TypeAlias = str | os.PathLike[str]
LOCK_NAME = ".lock"
_UNFINISHED_NAME = ".unfinished"


def as_path(path: PathLike) -> Path:
    """Return a caller's path as a `Path`."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path) or path == "":
        raise InputError(f"a path to a file or folder is needed, not {quoted(path)}")
    return Path(path)


def check_new_folder(path: PathLike) -> Path:
    """Refuse an output folder that holds anything, or that cannot be written."""
    folder = as_path(path)
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a folder is needed")
    if folder.exists() and _holds_anything(folder):
        hint = ", or continue it with qdecide resume" if (folder / "run.json").exists() else ""
        raise InputError(f"{folder} is not empty: name a new folder{hint}")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return folder


@contextmanager
def replaceable(folder: Path, *names: str) -> Iterator[None]:
    """Let a folder count as new in spite of these files, if the block fails or is killed."""
    write_atomically(folder / _UNFINISHED_NAME, "\n".join(names))
    yield
    (folder / _UNFINISHED_NAME).unlink()


def _holds_anything(folder: Path) -> bool:
    """Whether a folder holds more than what a killed start of a run leaves behind."""
    marker = folder / _UNFINISHED_NAME
    ours = {LOCK_NAME, marker.name, *(marker.read_text().split() if marker.is_file() else ())}
    return any(not (entry.name in ours or entry.match(".*.tmp")) for entry in folder.iterdir())


def read_limited(path: PathLike, megabytes: int) -> bytes:
    """A file's content, unless it is larger than any of its kind should be."""
    with as_path(path).open("rb") as stream:
        content = stream.read(megabytes * 10**6 + 1)
    if len(content) > megabytes * 10**6:
        raise InputError(f"{path} is larger than the limit of {megabytes} MB")
    return content


def read_text(path: PathLike, megabytes: int) -> str:
    """`read_limited` for a text in UTF-8, UTF-16 or Windows' Western encoding."""
    from charset_normalizer import from_bytes

    # With no sample to weigh, the first encoding that fits is taken. A few headings are too little
    # text to guess from, and a guess can spoil valid UTF-8.
    text = from_bytes(
        read_limited(path, megabytes),
        steps=1,
        chunk_size=0,
        cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"],
        preemptive_behaviour=False,
    ).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not text: save it as UTF-8, or a workbook as .xlsx")
    return str(text)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content` in one step, once that has reached the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
