"""What a saved audit has, and so what is not new."""

from __future__ import annotations

from .._model import conditions
from .._model.effects import EffectKind
from .._trace.effects import UNKNOWN_CASE, Sighting
from .baseline import from_the_root, without_layout
from .model import Report


class Known:
    """Files are told by their paths from the project's root, and statements by their text."""

    def __init__(self, saved: Report, directory: str) -> None:
        """`directory` is what the paths of the present run start from."""
        self._directory = directory
        start = saved.get("directory", ".")
        self._effects = {
            (from_the_root(row["file"], start), row["function"], row["effect"], row["subject"]): row
            for row in saved.get("effects", ())
        }
        self._statements = {
            (from_the_root(file, start), function, without_layout(statement))
            for file, functions in saved.get("divergences", {}).items()
            for function, statements in functions.items()
            for statement in statements
        }
        self._code = {
            (from_the_root(file, start), digest)
            for file, digests in saved.get("code", {}).items()
            for digest in digests.split()
        }
        self.is_partial = saved.get("partial", False)

    def has_code(self, file: str, digest: str) -> bool:
        return (from_the_root(file, self._directory), digest) in self._code

    def has_effect(self, sighting: Sighting) -> bool:
        """Not if the function now has it in calls of a kind that it used to spare."""
        function, effect, case, _ = sighting
        file = from_the_root(function.source.label, self._directory)
        row = self._effects.get((file, function.function, effect.kind, effect.subject))
        if row is None:
            return False
        if case is UNKNOWN_CASE:
            return True
        if effect.part not in row.get("parts", [""]):
            return False
        if case.permit and effect.kind is not EffectKind.CUTS:
            return True
        was_spared = any(conditions.meets(case.given, one) for one in row.get("unless", ()))
        return "option" not in row and not was_spared

    def has_statement(self, file: str, function: str, statement: str) -> bool:
        place = from_the_root(file, self._directory)
        return (place, function, without_layout(statement)) in self._statements
