"""Labels the files under a folder that holds a folder for each class."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

from ..._base.errors import DataError
from ..._base.progress import Progress
from ..fs.filesystems import forget_clients
from ..fs.listing import (
    _JUNK_NAMES,
    FileSet,
    Found,
    _file_set,
    _globbed,
    _has_suffix,
    _is_pattern,
    _local_files,
    _missing,
    _steps,
    _visible,
    files_under,
)
from ..fs.opening import Access, opener_for_building, whole
from ..fs.remote import Options, Remote, is_url
from ..fs.urls import Chain, joined, path_in

_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_README_NAMES = re.compile(r"(?i)(readme|licen[cs]e)\.")
_SIGNATURE_BYTES = 16
_SPLIT = re.compile(
    r"(?<![a-z])(?:(train(?:ing|val)?|trn)|val(?:id(?:ation|ate)?)?|dev|eval(?:uation)?"
    r"|test(?:ing)?|tst|hold_?out)(?:set|data)?(?![a-z])"
)


class FileKind(NamedTuple):
    plural: str
    suffixes: Collection[str]
    #: Suffixes of files that might also be examples, so that the user must choose.
    ambiguous: Collection[str] = ()
    #: A pattern for such a file's first bytes, which detects one with another suffix.
    signature: bytes | None = None
    #: The user gave the suffixes, so files with others are skipped without a check.
    is_chosen: bool = False


class _Split(NamedTuple):
    word: str
    is_training: bool
    #: The rest of the folder's name, such as "2017" in "val2017".
    qualifier: str


def _split_named(name: str) -> _Split | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if name.startswith(".") or not (found := _SPLIT.search(words)):
        return None
    return _Split(found[0], bool(found[1]), re.sub(r"[\W_]", "", _SPLIT.sub("", words, 1)))


def _key(name: str) -> str:
    """Normalises a name, since macOS stores accents as combining characters."""
    return normalize("NFC", name)


def _name_of(path: str) -> str:
    return os.path.basename(path_in(path))


def _sorted(names: Iterable[str]) -> list[str]:
    """Sorts class names, keeping the first spelling of each."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(_key(name), name)
    return sorted(spellings.values(), key=os.fsencode)


def _classes_in(root: str, options: Options) -> dict[str, Found]:
    if not is_url(root):
        above = frozenset([os.path.realpath(root)])
        folders = (entry for entry in _visible(root) if entry.is_dir())
        with Progress("Listing", None, " files") as progress:
            return {
                e.name: dict.fromkeys(progress.over(_local_files(e.path, above))) for e in folders
            }
    classes: dict[str, Found] = {}
    for path, stamp in files_under(root, options).items():
        if len(steps := _steps(path, root)) > 1:
            classes.setdefault(steps[0], {})[path] = stamp
    return classes


def _class_names_in(root: str, options: Options) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_url(root):
            return list(_classes_in(root, options))
        return [entry.name for entry in _visible(root) if entry.is_dir()]
    return []


def _roots(pattern: str, options: Options) -> list[str]:
    if not _is_pattern(pattern) or os.path.exists(pattern):
        return [pattern]
    if is_url(pattern):
        depth = path_in(pattern).rstrip("/").count("/") + 1
        forget_clients()
        files = map(Chain.of, Remote(joined(pattern, "*/**"), options, fail_fast=True).matches())
        roots = {file.with_path("/".join(file.path.split("/")[:depth])) for file in files}
    else:
        roots = set(filter(os.path.isdir, _globbed(pattern)))
    unasked = _JUNK_NAMES.difference(pattern.split("/"))
    roots = {root for root in roots if unasked.isdisjoint(path_in(root).split("/"))}
    if not roots:
        raise _missing("No folder matches", pattern)
    return sorted(roots, key=os.fsencode)


def _around_name(root: str) -> tuple[str, str]:
    """The path of a folder's parent, inside its store if it is a URL, and its own name."""
    path = path_in(root) if is_url(root) else os.path.abspath(root)
    parent, slash, name = path.rstrip("/").rpartition("/")
    return parent + slash, name


def _names_in(folder: str, options: Options) -> list[str]:
    """Lists `folder`. If that is not allowed, assumes that it has a split named "train"."""
    try:
        if not is_url(folder):
            return os.listdir(folder)
        remote = Remote(folder, options, fail_fast=True)
        paths = remote.with_retries(lambda filesystem, path: filesystem.ls(path, detail=False))
    except (FileNotFoundError, PermissionError):
        return ["train"]
    return [path.rstrip("/").rpartition("/")[2] for path in paths]


def _sibling_splits(root: str, options: Options) -> tuple[list[str], list[str]]:
    """Returns the training split that belongs with `root`, if any, and its held-out splits."""
    parent, name = _around_name(root)
    own = _split_named(name)
    beside = Chain.of(root).with_path if is_url(root) else str
    if own is None or beside(parent).endswith("://"):  # a bucket has no siblings
        return [], []
    named = sorted(_names_in(beside(parent), options))
    splits = {other: split for other in named if other != name and (split := _split_named(other))}
    trainings = [other for other, split in splits.items() if split.is_training]

    def training_for(split: _Split) -> list[str]:
        for qualifier in (split.qualifier, ""):
            if alike := [other for other in trainings if splits[other].qualifier == qualifier]:
                return alike[:1]
        return trainings if len(trainings) == 1 else []

    training = training_for(own)
    held_out = [n for n, s in splits.items() if not s.is_training and training_for(s) == training]
    if not training and all(splits[other].word == own.word for other in held_out):
        return [], []  # such as test_load and test_save, which are not parts of one dataset
    return [beside(parent + n) for n in training], [beside(parent + n) for n in held_out]


def _agreed_names(roots: Sequence[str], own: list[str], options: Options) -> list[str]:
    """The training split's classes, and then those that only held-out splits have."""
    splits = [_split_named(_around_name(root)[1]) for root in roots]
    if any(split is None or split.is_training for split in splits):
        return own
    siblings = [_sibling_splits(root, options) for root in roots]
    keys = set(map(_key, own))
    trainings = [root for training, _ in siblings for root in training]
    trained = _sorted(name for root in trainings for name in _class_names_in(root, options))
    if keys.isdisjoint(map(_key, trained)):
        trained = []
    elif keys <= set(map(_key, trained)):
        return trained
    known = set(map(_key, trained))
    others = [_class_names_in(root, options) for _, beside in siblings for root in beside]
    related = [names for names in others if not (known or keys).isdisjoint(map(_key, names))]
    held_out = _sorted(name for names in (own, *related) for name in names)
    return trained + [name for name in held_out if _key(name) not in known]


def _check_wanted(wanted: Sequence[str], present: Collection[str], root: str) -> None:
    """Raises if no wanted class exists, or if one differs from a folder only in case or spaces."""
    keys = set(map(_key, wanted))
    unpicked = {name.strip().casefold() for name in present if name not in keys}
    for name in wanted:
        if _key(name) not in present and (
            keys.isdisjoint(present) or _key(name).strip().casefold() in unpicked
        ):
            raise _missing(f"No class folder {name!r}, among {sorted(present)!s:.300}, in", root)


def _check_left_out(place: str, paths: Sequence[str], kind: FileKind, has_examples: bool) -> None:
    ambiguous = (path for path in paths if _has_suffix(path, kind.ambiguous))
    if odd := next((path for path in ambiguous if not _README_NAMES.match(_name_of(path))), None):
        raise DataError(
            f"{place} has {_name_of(odd)!r}, of a format that is not read by "
            f"default; list the suffixes to read in suffixes="
        )
    others = [path for path in paths if _name_of(path).lower() not in _SYSTEM_FILES]
    if others and not has_examples:
        raise DataError(
            f"{place} has no {kind.plural}, but has {_name_of(others[0])!r}; list "
            f"the suffixes to read in suffixes=, or the class folders in classes="
        )


def _check_misnamed(paths: Iterable[str], kind: FileKind, options: Options) -> None:
    """Raises if a skipped file looks like an example. It checks one file for each suffix."""
    if kind.signature is None:
        return
    opener = opener_for_building(Access(options))
    for path in {os.path.splitext(path_in(path))[1].lower(): path for path in paths}.values():
        if not is_url(path) and not (os.path.isfile(path) and os.access(path, os.R_OK)):
            continue
        with opener.open_raw(whole(path)) as stream:
            if re.match(kind.signature, stream.peek(_SIGNATURE_BYTES), re.S):
                raise DataError(
                    f"{path} starts as {kind.plural} do, but its suffix is not one of theirs; list "
                    f"the suffixes to read in suffixes=, where '' stands for none"
                )


def labelled(
    root: str, kind: FileKind, wanted: Sequence[str] | None, options: Options
) -> tuple[FileSet, list[int], list[str]]:
    """The files, their labels, and the class names: `wanted`, or one for each folder in `root`."""
    roots, spellings, classes = _roots(root, options), list[str](), dict[str, Found]()
    for folder in roots:
        for name, found in _classes_in(folder, options).items():
            spellings.append(name)
            classes.setdefault(_key(name), {}).update(found)
    _check_wanted(wanted or (), classes, root)
    names = _agreed_names(roots, _sorted(spellings), options) if wanted is None else list(wanted)
    chosen = [classes.get(_key(name), {}) for name in names]
    groups = [{p: s for p, s in found.items() if _has_suffix(p, kind.suffixes)} for found in chosen]
    if not any(groups):
        problem = f"No {kind.plural} in the class folders (for other files, give suffixes=) of"
        raise _missing(
            problem if classes else "No class folders (for files alone, give labels=False) in", root
        )
    if not kind.is_chosen:
        left_out = [[p for p in found if p not in kept] for found, kept in zip(chosen, groups)]
        for name, paths, kept in zip(names, left_out, groups):
            _check_left_out(f"class {name!r}", paths, kind, bool(kept))
        _check_misnamed(chain.from_iterable(left_out), kind, options)
    labels = [label for label, found in enumerate(groups) for _ in found]
    return _file_set(groups, options), labels, names


def unlabelled(root: str, kind: FileKind, options: Options) -> FileSet:
    """The files at any depth under `root`."""
    found = [files_under(folder, options) for folder in _roots(root, options)]
    groups = [{p: s for p, s in each.items() if _has_suffix(p, kind.suffixes)} for each in found]
    if not any(groups):
        raise _missing(f"No {kind.plural} (for other files, give suffixes=) in", root)
    if not kind.is_chosen:
        left_out = [path for each, kept in zip(found, groups) for path in each if path not in kept]
        _check_left_out("the folder", left_out, kind, True)
        _check_misnamed(left_out, kind, options)
    return _file_set(groups, options)
