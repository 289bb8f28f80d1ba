"""Runs in an executor's container, as `python .heddle/run_calls.py VERSION`, where `heddle` need not be installed.

It makes the calls of its index, and appends a record to the file of results after each, so that those before a crash
are kept. A record is a pickle of (traceback, pickled value). The traceback is None unless the value was raised.
"""

import os
import pickle
import sys
from collections.abc import Callable

FOLDER = ".heddle"
FUNCTION = f"{FOLDER}/function"
CALLS = f"{FOLDER}/calls"
MODULES = f"{FOLDER}/modules"
RESULTS = f"{FOLDER}/results"


def main() -> None:
    version = "{}.{}".format(*sys.version_info)
    if version != sys.argv[1]:
        sys.exit(f"{sys.executable} is Python {version}, and cannot run functions of {sys.argv[1]}; set python=")
    sys.path[:1] = [os.path.abspath("."), os.path.abspath(MODULES)]
    del sys.argv[1:]
    with open(FUNCTION, "rb") as file:
        function = pickle.load(file)
    with open(f"{CALLS}/{os.environ['HEDDLE_INDEX']}", "rb") as file:
        calls = pickle.load(file)
    with open(RESULTS, "wb") as results:
        for args, kwargs in calls:
            pickle.dump(record_of(function, args, kwargs), results)
            results.flush()


def record_of(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[str | None, bytes]:
    import cloudpickle

    try:
        return None, cloudpickle.dumps(function(*args, **kwargs))
    except BaseException as error:
        import traceback

        text = traceback.format_exc()
        try:
            content = cloudpickle.dumps(error)
            pickle.loads(content)
        except Exception:
            content = pickle.dumps(RuntimeError(f"{type(error).__name__}: {error} (the exception cannot be pickled)"))
        return text, content


if __name__ == "__main__":
    main()
