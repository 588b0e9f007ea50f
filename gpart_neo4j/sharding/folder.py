"""Putting an export into a folder that may also hold the user's files, which are never touched.

One rename puts the complete export inside the folder, as `INCOMING`. From then on it is the
folder's export, even after a kill: its files move to their places one by one, and a reader looks
for each in both.
"""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from gpart_neo4j.errors import UsageError

MANIFEST = "manifest.json"
COMPOSITE = "composite.cypher"
INCOMING = ".gpart-incoming"

_SHARD_FILE = re.compile(
    r"shard-\d+/((nodes|relationships)(\.parquet|-\d+\.csv)|schema\.cypher|import\.args)"
)


def shard_folder(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard}"


def shard_bytes(folder: Path, shard: int) -> int:
    """The total size of a shard's files."""
    return sum(path.stat().st_size for path in shard_folder(folder, shard).iterdir())


def locate(folder: Path, name: str) -> Path:
    """The path of one of the export's files, whether or not it has left `INCOMING` yet."""
    incoming = folder / INCOMING / name
    return incoming if incoming.exists() else folder / name


def file_names(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def require_replaceable(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that is neither empty nor an export that may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, and `folder` must be a folder.")
    is_export = (folder / INCOMING).exists() or _exported_files(folder)
    if folder.exists() and any(folder.iterdir()) and not (overwrite and is_export):
        raise UsageError(f"{folder} is not empty. `overwrite` replaces it if it is an export.")


def prepare(draft: Path, folder: Path, overwrite: bool) -> None:
    """Finish any interrupted export, and refuse if a file in `draft` would replace the user's."""
    require_replaceable(folder, overwrite)
    move_into_place(folder)
    replaced = _exported_files(folder)
    for name in file_names(draft):
        path = folder / name
        is_taken = (path.exists() or path.is_symlink()) and name not in replaced
        if is_taken or path.is_dir() or path.parent.is_file():
            raise UsageError(
                f"{path if is_taken else path.parent} is in the export's way, and gpart did not "
                "write it. Move it, or choose another `folder`."
            )


def commit(draft: Path, folder: Path) -> None:
    """Make the draft the folder's export, in one step."""
    draft.rename(folder / INCOMING if folder.exists() else folder.resolve())


def move_into_place(folder: Path) -> None:
    """Move a committed export's files to their places. It can be repeated after any step."""
    incoming = folder / INCOMING
    if (incoming / MANIFEST).exists():
        # The manifests go last, since they say what is left to do.
        for name in sorted(_exported_files(folder), key=lambda name: name == MANIFEST):
            (folder / name).unlink(missing_ok=True)
            if "/" in name:
                with suppress(OSError):  # It still holds something.
                    (folder / name).parent.rmdir()
        for name in sorted(file_names(incoming), key=lambda name: name == MANIFEST):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.move(incoming / name, folder / name)
    if incoming.exists():
        shutil.rmtree(incoming)


def _exported_files(folder: Path) -> set[str]:
    """The files of the export that is in place in the folder, if there is one."""
    if not (folder / MANIFEST).is_file():
        return set()
    content = (folder / MANIFEST).read_bytes()
    try:
        manifest = json.loads(content)
        names = list(manifest["files"]) if manifest["exportId"] else []
    except (ValueError, LookupError, TypeError):
        if not re.match(rb'{\s*"formatVersion": \d+,\s*"format": "(parquet|csv)"', content):
            return set()
        names = file_names(folder)  # The manifest is damaged, so go by the files' names.
    return {MANIFEST, COMPOSITE, *filter(_SHARD_FILE.fullmatch, names)}
