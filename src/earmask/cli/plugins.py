"""Import the code that `--plugin` names."""

import sys
import traceback
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

from earmask._core.errors import EarmaskError


def load_plugin(name: str) -> None:
    """Run a Python file, or import an installed module, so that it registers its parts."""
    is_file = name.lower().endswith(".py") or Path(name).name != name
    path = Path(name).expanduser().resolve()
    if is_file and not path.is_file():
        raise EarmaskError(f"{name}: no such plug-in file")
    try:
        _run_file(path) if is_file else import_module(name)
    except Exception as error:  # the plug-in's own, which may be anything
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{name}, line {lines[-1]}" if lines else name
        raise EarmaskError(f"{where}: {type(error).__name__}: {error}") from error


def _run_file(path: Path) -> None:
    # As for a script, the files beside it can be imported, and a `_target_` can name its classes.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = f"earmask_plugin_{path.stem}" if _names_another_module(path) else path.stem
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("a plug-in file must end in .py")
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if name != path.stem:  # a measure's worker process could not import it by this name
        import cloudpickle

        cloudpickle.register_pickle_by_value(module)


def _names_another_module(path: Path) -> bool:
    """Whether importing the file's name would give something else, as for `test.py`."""
    if not path.stem.isidentifier():
        return True
    if loaded := sys.modules.get(path.stem):
        return getattr(loaded, "__file__", None) != str(path)
    found = find_spec(path.stem)
    return found is None or found.origin != str(path)
