"""Lists trials."""
import importlib
import json
import re
import warnings
from pathlib import Path
from typing import Any

from ._library import Error, PathLike
from ._trial import ROW_KEYS, Trial

_COLUMNS = "id", "name", "experiment", "status", "created", "world_size"


def _last_values(trial: Trial) -> dict[str, Any]:
    try:
        metrics = json.loads((trial.directory / "overview.json").read_bytes())["metrics"]
        return {name: float(metric["last"]) for name, metric in metrics.items()}
    except (OSError, ValueError, KeyError, TypeError):  # It is only a view of the rows.
        return {name: value for row in trial.rows() for name, value in row.items() if name not in ROW_KEYS}


class Trials(list[Trial]):
    def dataframe(self) -> Any:
        """A pandas DataFrame with a row for each trial, by its id: what it is, `params/NAME`, and each metric's last value."""
        rows = [{**{column: getattr(trial, column) for column in _COLUMNS},
                 **{f"params/{name}": value for name, value in trial.params.items()},
                 **{f"metrics/{name}" if name in _COLUMNS or name.startswith(("params/", "metrics/")) else name: value
                    for name, value in _last_values(trial).items()}} for trial in self]
        return importlib.import_module("pandas").DataFrame(rows, columns=None if rows else _COLUMNS).set_index("id")


def trials(path: PathLike) -> Trials:
    """Those of a storage, an experiment or a sweep, oldest first. One that cannot be read is left out, with a warning."""
    folder = Path(path).resolve()
    if not folder.is_dir():
        raise Error("io", f"{folder} is not a directory")
    is_sweep = folder.suffix == ".sweep" and (folder / "sweep.json").exists()
    patterns = ["*/trial.json"] if is_sweep else ["trial.json", "*/trial.json", "*/*/trial.json"]
    member = re.compile(re.escape(folder.stem) + r"_\d{5}_[^_]+" if is_sweep else r"[^.].*", re.DOTALL)
    found = Trials()
    for record in (record for pattern in patterns for record in (folder.parent if is_sweep else folder).glob(pattern)):
        try:
            if member.fullmatch(record.parent.name):
                found.append(Trial(record.parent))
        except Error as error:
            warnings.warn(f"libtrain: {error}", stacklevel=2)
    found.sort(key=lambda trial: (trial.created, trial.name))
    return found
