"""In a run that `whatif` compares, records the results that the program does not print.

Its **weights** are those of each model and optimizer, when that dies or the program ends. Its
**variables** are asked for only if it shows no result at all, as one that only draws a picture.
They are the arrays that its top level, and each function that is called from there, end with.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from .._backends.compare import item_of
from .._backends.containers import Reach, members
from .._backends.snapshots import digest_of
from .._instrument.importing import after_import
from .._model.faults import Faults
from .._model.outputs import Key, Results, Source
from .._model.source import MODULE
from .._system.processes import after_fork
from .scope import Scope

SUFFIX = ".results"
MAX_VISITS = 5000  # objects inside one variable


def _digest(arrays: Iterable[object]) -> str:
    """Empty if there is no array among them."""
    digests = [digest_of(item_of("", array)) or b"" for array in arrays]
    return hashlib.sha1(b"".join(digests), usedforsecurity=False).hexdigest() if digests else ""


class Recorder:
    def __init__(self, scope: Scope, faults: Faults, notes_variables: bool) -> None:
        self._scope = scope
        self._guarded = faults.guarded
        self.values: dict[Key, str] = {}
        self.texts: dict[str, str] = {}  # what each test has printed
        self.test = ""  # the one that is running
        self.hides_output = False  # a test runner has captured it, and prints only its own
        self._holders: dict[int, Callable[[], object]] = {}  # calling one reads its weights
        self._made: Counter[str] = Counter()
        self._returns: Counter[CodeType] = Counter()
        self._top: CodeType | None = None
        after_import("torch", self._follow_weights)
        after_fork(self._forked)
        if notes_variables:
            self.follow_variables(None)

    def _forked(self) -> None:
        """What its parent had is for the parent to tell."""
        self._holders.clear()
        self.values.clear()
        self.texts.clear()
        sys.setprofile(None)

    def _follow_weights(self, torch: Any) -> None:
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        def registered(module: Any, *_: object) -> None:
            if not torch.compiler.is_compiling():
                self._follow(module, [module._parameters, module._buffers])

        def stepped(optimizer: Any, *_: object) -> None:
            if not torch.compiler.is_compiling():
                self._follow(optimizer, [group["params"] for group in optimizer.param_groups])

        torch.nn.modules.module.register_module_parameter_registration_hook(registered)
        register_optimizer_step_pre_hook(stepped)

    def _follow(self, holder: object, tables: list[object]) -> None:
        """Its tables are held for no longer than it lives."""
        if id(holder) not in self._holders:
            kind = type(holder).__name__
            self._made[kind] += 1
            key = Key(Source.WEIGHTS, self.test, f"{kind} {self._made[kind]}")
            reader = weakref.finalize(holder, self._guarded, self._read, id(holder), key, tables)
            reader.atexit = False
            self._holders[id(holder)] = reader

    def _read(self, holder: int, key: Key, tables: list[object]) -> None:
        if self._holders.pop(holder, None) is not None:
            self.values[key] = _digest(array for _, array in members(tables))

    def read_weights(self) -> None:
        for reader in list(self._holders.values()):
            reader()
        self._made.clear()

    def follow_variables(self, top: CodeType | None) -> None:
        """`top` is the code of a test. Without one, it is the program's own top level."""
        self._top = top
        self._returns.clear()
        sys.setprofile(self._on_event)

    def _is_at_the_top(self, frame: FrameType | None) -> bool:
        if frame is None or self._top is not None:
            return frame is not None and frame.f_code is self._top
        return frame.f_code.co_name == MODULE and frame.f_globals.get("__name__") == "__main__"

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "return" and (self._is_at_the_top(frame.f_back) or self._is_at_the_top(frame)):
            code = frame.f_code
            self._returns[code] += 1
            is_due = self._returns[code].bit_count() == 1  # ever more seldom, in a loop
            if is_due and self._scope.covers(code.co_filename):
                self._guarded(self._note_variables, code.co_qualname, frame.f_locals)

    def _note_variables(self, function: str, variables: Mapping[str, object]) -> None:
        for name, value in list(variables.items()):
            arrays = members(value, reach=Reach.OBJECTS, limit=MAX_VISITS)
            if name.isidentifier() and (digest := _digest(array for _, array in arrays)):
                where = "" if function == MODULE else f" in `{function}`"
                self.values[Key(Source.VARIABLE, self.test, f"`{name}`{where}")] = digest

    def save(self, folder: Path) -> None:
        self.read_weights()
        saved = {
            "values": [[*key, value] for key, value in list(self.values.items())],
            "texts": self.texts,
            "hides_output": self.hides_output,
            "parent": os.getppid(),
        }
        draft = folder / f"{os.getpid()}.draft"
        draft.write_text(json.dumps(saved))
        draft.replace(draft.with_suffix(SUFFIX))


def collected(folder: Path, output: str, ending: str) -> Results:
    """Of all the processes of one run, in whichever order they were started."""
    values: defaultdict[Key, list[str]] = defaultdict(list)
    texts = {"": output}
    for file in folder.glob(f"*{SUFFIX}"):
        saved = json.loads(file.read_text())
        for source, test, name, value in saved["values"]:
            values[Key(Source(source), test, name)].append(value)
        texts |= saved["texts"]
        if saved["hides_output"] and saved["parent"] == os.getpid():  # it is the program itself
            texts[""] = ""
    joined = {key: " ".join(sorted(own)) for key, own in values.items()}
    return Results({Key(Source.ENDING): ending, **joined}, dict(sorted(texts.items())))
