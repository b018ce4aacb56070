"""The subjects in a table or a folder, each with its MR and CT."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from synct_gui.core.errors import InputError
from synct_gui.core.text_tables import read_table
from synct_gui.imaging.nifti import ENDINGS

_ROLES = {
    "mr": ("mri", "t1", "t1w", "mr1", "echo1"),
    "mr2": ("echo2",),
    "ct": ("rct",),
}
_COLUMNS = {"subject": ("id", "subject id", "name", "case", "patient"), **_ROLES}
_ROLE_OF_WORD = {word: role for role, words in _ROLES.items() for word in (role, *words)}


@dataclass(frozen=True)
class Subject:
    name: str
    """The user's own text: never a path."""
    mr: tuple[Path, ...]
    ct: Path


def read_cohort(source: Path) -> list[Subject]:
    """Every file is looked for here, so that none is found missing after hours of work."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or table.")
    found = _from_folder(source) if source.is_dir() else _from_table(source)
    subjects = []
    for name, files in found:
        if lacking := [role.upper() for role in ("mr", "ct") if role not in files]:
            raise InputError(f"{source}: subject {name} has no {' and no '.join(lacking)}, so it is not a pair.")
        if missing := [path for path in files.values() if not path.is_file()]:
            raise InputError(f"{missing[0]}: no such file, for subject {name}.")
        subjects.append(Subject(name, tuple(files[role] for role in ("mr", "mr2") if role in files), files["ct"]))
    if not subjects:
        raise InputError(f"{source}: holds no NIfTI files with MR or T1, and CT, in their names.")
    name, copies = Counter(subject.name.casefold() for subject in subjects).most_common(1)[0]
    if copies > 1:
        raise InputError(f"{source}: subject {name} is listed {copies} times.")
    return subjects


def _from_table(path: Path) -> list[tuple[str, dict[str, Path]]]:
    """Paths are relative to the table."""
    found = []
    for number, row in enumerate(read_table(path, _COLUMNS, required=("mr", "ct")), start=1):
        files = {role: path.parent / row.cells[role].replace("\\", "/") for role in _ROLES if row.cells.get(role)}
        found.append((row.cells.get("subject") or str(number), files))
    return found


def _from_folder(folder: Path) -> list[tuple[str, dict[str, Path]]]:
    """A word in a file's name gives its role. The rest of the name and its folder give the subject."""
    subjects: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in sorted(folder.rglob("*")):
        words = re.split(r"[\W_]+", path.name[: path.name.lower().rfind(".nii")])
        roles = {_ROLE_OF_WORD[word.lower()] for word in words if word.lower() in _ROLE_OF_WORD}
        roles -= {"mr"} if "mr2" in roles else set()
        if (
            path.name.startswith(".")
            or not path.name.lower().endswith(ENDINGS)
            or len(roles) != 1
            or "mask" in map(str.lower, words)
        ):
            continue
        rest = "-".join(word for word in words if word.lower() not in _ROLE_OF_WORD)
        parents = [
            part for part in path.parent.relative_to(folder).parts if part.lower() not in ("anat", *_ROLE_OF_WORD)
        ]
        name, role = "/".join(dict.fromkeys(filter(None, (*parents, rest)))) or folder.name, roles.pop()
        if role in subjects[name]:
            raise InputError(
                f"{path} and {subjects[name][role]}: both could be the {role.upper()} of {name}. List the pairs in a "
                "table."
            )
        subjects[name][role] = path
    return list(subjects.items())
