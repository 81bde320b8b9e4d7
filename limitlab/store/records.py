"""A result as a record in results.json with its data file, and the way back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from compare.results import Result
from limitcore.errors import InputError
from limitlab.store import figure_data, names, netcdf
from limitlab.store.results_json import StoredResults, StoredStudy, data_file, versions


class DamagedError(InputError):
    """The stored files cannot be what any release of limitlab wrote."""


def store(folder: Path, result: Result, name: str, **about: object) -> StoredStudy:
    """Write the data file. `about` gives the fields that a result lacks, such as the title."""
    own = {key: getattr(result, key) for key in StoredStudy.model_fields if hasattr(result, key)}
    place = {"name": name, "data": data_file(name), "versions": versions()}
    study = StoredStudy.model_validate(own | about | place)
    # A search's rungs differ so much in size that an array of them all would be mostly padding.
    runs = result._runs[-1:] if result.search else result._runs
    netcdf.write(folder / study.data, runs, study, figure_data.of(result))
    return study


def read(folder: Path) -> StoredResults:
    """Read results.json. Its names become paths, so each must be one that limitlab could give."""
    with undamaged(folder):
        contents = StoredResults.read(folder)
        stems = [study.name for study in contents.studies]
        for stem in stems:
            if not names.is_stem(stem) or stems.count(stem) > 1:
                raise KeyError(stem)
    return contents


def restored(folder: Path, study: StoredStudy) -> Result:
    path = folder / data_file(study.name)
    if not path.is_file():
        raise InputError(f"{path} is missing. Restore it, or run the study again.")
    with undamaged(folder):
        try:
            drawing = netcdf.read_drawing(path, study)
        except OSError as error:
            raise ValueError(f"{path.name}: {error}") from None
        result = figure_data.restored(study, drawing)
    return replace(
        result, _stored_summary=study.summary, _settings=study.settings, _seed=study.seed
    )


@contextmanager
def undamaged(folder: Path) -> Iterator[None]:
    """Report the errors that damaged files cause in this block as such."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else repr(error)
        raise DamagedError(
            f"The results in {folder} are damaged, or not limitlab's: {cause}. Restore them, or "
            "run the study again."
        ) from None
