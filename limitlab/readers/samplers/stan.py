"""Stan's CSV, whose comments say what was run."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from limitcore.errors import InputError
from limitlab.readers.base import Account, Hints, Rows
from limitlab.readers.samplers.tabular import Wide
from limitlab.readers.tables.delimited import COMMENTS, Delimited
from limitlab.readers.tables.opening import Opener

_NOT_DRAWS = {
    "optimize": "an optimum",
    "optim": "an optimum",
    "diagnose": "a test of gradients",
    "log_prob": "log densities at given points",
}


def wrote(text: bytes) -> bool:
    return bool(re.search(rb"^\W*(stan_version\w*|save_warmup)\s*=", text[: 2**16], re.MULTILINE))


def open_stan(opener: Opener, text: bytes) -> "Stan":
    settings = Settings(text)
    what = _NOT_DRAWS.get(settings.first("method"))
    what = "an optimum" if "Point Estimate" in settings.text else what
    if what or re.search(rb"^\W*iter,time_in_seconds,ELBO", text[: 2**16], re.MULTILINE):
        raise InputError(
            f"it holds {what or 'the progress of variational inference'}, and not draws. Pass the "
            "output of Stan's sampler."
        )
    if text.find(b"save_warmup", settings.end) >= 0:
        raise InputError("it holds several of Stan's files, joined. Pass each one by itself.")
    return Stan(opener.delimited(text, has_comments=True), settings, opener.most_megabytes)


class Settings:
    """The comments above the first row."""

    def __init__(self, text: bytes) -> None:
        row = re.search(rb'^[ \t"]*[-+]?\d', text, re.MULTILINE)
        self.end = row.start() if row else len(text)
        self.text = text[: self.end].decode()
        marker = text.find(b"Adaptation term")
        self.line_after_warm_up = text.count(b"\n", 0, marker) + 1 if marker >= 0 else None

    def every(self, key: str) -> list[str]:
        return re.findall(rf"^\W*(?:{key})[ \t]*=[ \t]*(\w+)", self.text.lower(), re.MULTILINE)

    def first(self, key: str) -> str:
        return next(iter(self.every(key)), "")

    def count(self, key: str) -> int | None:
        return int(value) if re.fullmatch(r"[0-9]{1,12}", value := self.first(key)) else None

    def rows(self, iterations: int | None) -> int | None:
        thin = self.count("thin") if self.first("thin") else 1
        return math.ceil(iterations / thin) if iterations is not None and thin else None


class Stan(Wide):
    is_table = False
    table: Delimited

    def __init__(self, table: Delimited, settings: Settings, most_megabytes: int) -> None:
        super().__init__(table)
        self._settings, self._most_megabytes = settings, most_megabytes
        own = [name for name in self.names if not name.endswith("__")]
        first = own[: len(own) // 3]
        if own and own == [prefix + name for prefix in ("", "p_", "g_") for name in first]:
            raise InputError(
                "it is a diagnostic file, with unconstrained values, momenta and gradients, and "
                "not draws. Pass the sampler's output file."
            )
        table.refuse_a_cut_line()

    def read(self, names: Sequence[str]) -> Rows:
        found = self.table.read([self._places[name] for name in names])
        total, method = len(found.values), self._settings.first("method")
        if method == "variational":
            dropped, reason = 1, "rows with the mean of the approximation"
        elif method == "generate_quantities":
            dropped, reason = self._warm_up_of_the_fit(total), "rows of warm-up"
        else:
            dropped, reason = self.warm_up(), "rows of warm-up"
        if dropped >= total:
            raise InputError("it ends within its warm-up, so it holds no draws. Run it again.")
        self.account.leave_out(reason, dropped)
        if method in ("", "sample", "sampling") and total - dropped < (stated := self._stated()):
            short = f"it has {total - dropped:,} draws, and its header states {stated:,}."
            if not self.table.hints.partial:
                raise InputError(
                    f"{short} The sampler stopped early, or the file is cut short. "
                    f"{self.table.hints.if_cut_short()}"
                )
            self.account.note(short)
        self.account.left_out.pop(COMMENTS, None)  # They are Stan's own.
        for j in range(len(names)):
            found.checked(j, slice(dropped, None), is_logarithm=names[j] == self.roles.log_weights)
        return Rows(found.values[dropped:])

    def _stated(self) -> int:
        """RStan states the iterations with the warm-up."""
        count = self._settings.count
        draws = count("num_samples") or (count("iter") or 0) - (count("warmup") or 0)
        return self._settings.rows(draws) or 0

    def warm_up(self) -> int:
        """How many of the rows belong to it."""
        settings = self._settings
        saved = {"1", "true"} & set(settings.every("save_warmup"))
        if not saved or settings.first("algorithm|sampler_t") == "fixed_param":
            return 0
        if settings.line_after_warm_up:
            return self.table.rows_above(settings.line_after_warm_up)
        if (rows := settings.rows(settings.count("num_warmup|warmup"))) is None:
            raise InputError("it saved its warm-up, but not how long that was. Remove those rows.")
        return rows

    def _warm_up_of_the_fit(self, total: int) -> int:
        """Such a file may have a row for each of the fit's, and only the fit says what they are."""
        named = re.search(
            r"fitted_params\s*=[ \t]*(.*?)[ \t,]*$", self._settings.text, re.MULTILINE
        )
        name = named[1] if named else ""
        for path in (self.path.parent / PureWindowsPath(name).name, Path(name)):
            with suppress(InputError, OSError, ValueError):
                opener = Opener(Account(path), Hints(partial=True), self._most_megabytes)
                if isinstance(text := opener.open(), bytes) and wrote(text):
                    fit = open_stan(opener, text)
                    rows = fit.table.most_rows
                    warm = fit.warm_up()
                    if total in (rows, rows - warm):
                        return warm if total == rows else 0
        if self.table.hints.discard is None:
            raise InputError(
                f"it was generated from the fit {name!r}, which was not found or does not match "
                "it. If that fit saved its warm-up, so did this file. Put the fit beside it, or "
                "give the number of those rows with --discard, which may be 0."
            )
        return 0
