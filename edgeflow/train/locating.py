"""Finding the checkpoint that a path means, and the file `checkpoint` that lists a folder's."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from edgeflow.train.entries import CheckpointError, read_span
from edgeflow.train.sorted_table import TABLE_MAGIC
from edgeflow.train.tensor_bundle import INDEX_SUFFIX
from edgeflow.train.tensor_file import SUFFIX
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_runtime.paths import require_local

PathLike = str | os.PathLike[str]
STATE_FILE = "checkpoint"
_STATE_LINE = re.compile(rb"""^\s*(all_)?model_checkpoint_paths?\s*:\s*(["'])(.*)\2\s*$""", re.M)
_PART = re.compile(r"\.(index|meta|safetensors|data-\d+-of-\d+)$")
_MOST_LISTED = 12


def file_of(prefix: str) -> str | None:
    """The file that describes the checkpoint with this prefix, if there is one."""
    return next((f for f in (prefix + SUFFIX, prefix + INDEX_SUFFIX) if os.path.isfile(f)), None)


def _beside(directory: str, written: str) -> str:
    """An absolute path in the state file goes stale when the folder is moved or copied."""
    local = os.path.join(directory, re.split(r"[/\\]", written)[-1])
    stated = os.path.join(directory, written)
    return local if file_of(local) and (os.path.isabs(written) or not file_of(stated)) else stated


def listed_checkpoints(directory: PathLike, state_file: str = STATE_FILE) -> list[str]:
    """The prefixes in a folder's state file, the latest last."""
    require_local(directory)
    path = os.path.join(directory, state_file)
    if not os.path.isfile(path):
        return []
    with open(path, "rb") as file:
        lines = _STATE_LINE.findall(file.read().removeprefix(codecs.BOM_UTF8))
    try:
        ordered = sorted(lines, key=lambda line: not line[0])
        names = [os.fsdecode(codecs.escape_decode(text)[0]) for _, _, text in ordered]
    except ValueError:
        names = []
    if not names:
        raise CheckpointError(f"{path} is damaged: it names no checkpoint")
    prefixes = [_beside(os.fspath(directory), name) for name in names]
    return list(reversed(dict.fromkeys(reversed(prefixes))))


def write_state(directory: PathLike, prefixes: Sequence[str]) -> None:
    """In TensorFlow's text format, with relative paths so that the folder can move."""

    def quoted(prefix: str) -> str:
        name = os.fsencode(os.path.relpath(prefix, directory))
        plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:03o}" for b in name)
        return f'"{"".join(plain)}"'

    lines = [f"model_checkpoint_path: {quoted(prefixes[-1])}\n"]
    lines += [f"all_model_checkpoint_paths: {quoted(prefix)}\n" for prefix in prefixes]
    with atomic_file(os.path.join(directory, STATE_FILE)) as file:
        file.write("".join(lines).encode())


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    """The prefix that the folder's state file names as the latest, or None if there is none."""
    listed = listed_checkpoints(checkpoint_dir, latest_filename or STATE_FILE)
    # The weights of a Keras model are in one file, which has the prefix as its name.
    exists = listed and (file_of(listed[-1]) or os.path.isfile(listed[-1]))
    return listed[-1] if exists else None


@dataclass(frozen=True)
class CheckpointState:
    """The latest prefix, and all of them with the oldest first."""

    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str]


def get_checkpoint_state(
    checkpoint_dir: PathLike, latest_filename: str | None = None
) -> CheckpointState | None:
    """What the folder's state file lists, or None if there is no such file."""
    listed = listed_checkpoints(checkpoint_dir, latest_filename or STATE_FILE)
    return CheckpointState(listed[-1], listed) if listed else None


def prefixes_in(directory: str) -> list[str]:
    """By name, with numbers in order of size."""
    names = os.listdir(directory or ".") if os.path.isdir(directory or ".") else []
    found = {_PART.sub("", name) for name in names if name.endswith((SUFFIX, INDEX_SUFFIX))}
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def _not_found(problem: str, choices: list[str]) -> CheckpointError:
    shown = ["...", *choices[-_MOST_LISTED:]] if len(choices) > _MOST_LISTED else choices
    return CheckpointError(problem + (f"; that folder has {', '.join(shown)}" if choices else ""))


def _in_folder(directory: str) -> str:
    if listed := listed_checkpoints(directory):
        return listed[-1]
    if file_of(variables := os.path.join(directory, "variables", "variables")):  # a SavedModel
        return variables
    found = prefixes_in(directory)
    if len(found) != 1:
        problem = "several checkpoints and no state file: choose one" if found else "no checkpoint"
        raise _not_found(f"{directory or '.'} has {problem}", found)
    return os.path.join(directory, found[0])


def locate(path: PathLike) -> str:
    """The index or safetensors file that a prefix, one of its files or its folder stands for."""
    require_local(path)
    given = os.path.expanduser(path)
    if found := file_of(given):
        return found
    if given.endswith((SUFFIX, INDEX_SUFFIX)) and os.path.isfile(given):
        return given
    if os.path.isdir(given):
        prefix = _in_folder(given)
    elif os.path.basename(given) == STATE_FILE and os.path.isfile(given):
        prefix = _in_folder(os.path.dirname(given))
    else:
        prefix = _PART.sub("", given)
    if found := file_of(prefix):
        return found
    if os.path.isfile(prefix):
        size = os.path.getsize(prefix)
        if size > 8 and read_span(prefix, size - 8, 8) == TABLE_MAGIC:
            raise CheckpointError(
                f"{prefix} is in TensorFlow's format of before 0.12: save it again"
            )
        raise CheckpointError(f"{prefix} is not a checkpoint")
    directory, name = os.path.split(prefix)
    others = prefixes_in(directory)
    steps = [other for other in others if other.startswith(name)]
    raise _not_found(f"there is no checkpoint {prefix}", steps or others)
