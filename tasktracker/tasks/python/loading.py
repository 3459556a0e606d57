"""Loads a Python job's code, and sets up this process's directory, environment and output."""

import faulthandler
import io
import linecache
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Buffer, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

from _mrv1_imports import release_common_name
from common.errors import Mrv1Error
from common.jobfiles.python_program import HEADER, LOADING_VARIABLE, PROGRAM_FILE, Program
from common.model.attempt_errors import BREAKPOINT_HEADING
from tasktracker.tasks.python.gc_throttle import throttle_collections
from tasktracker.tasks.python.migration import VERSION_1_HEADER, Version1Unpickler
from tasktracker.tasks.stderr_log import StderrLog
from tasktracker.tasks.task import RunningTask

_FRAMEWORK_DIRECTORY = str(Path(__file__).parents[2]) + os.sep
_BDB_FILE = str(Path(traceback.__file__).with_name("bdb.py"))
_BREAKPOINT_HINT = (
    "To get the debugger's prompt, call job.debug(), which runs the job in your own process,\n"
    "or job.debug_failure(), which reruns only this attempt there."
)
_is_output_captured = threading.Event()
"""Set in a task's own process, and never in a client that debugs a job."""
_UNPICKLERS: dict[bytes, type[pickle.Unpickler]] = {
    HEADER: pickle.Unpickler,
    VERSION_1_HEADER: Version1Unpickler,
}


class UserCodeError(Mrv1Error):
    """A user's function raised this error's `__context__`. `heading` names the record or key."""

    def __init__(self, heading: str, details: str) -> None:
        super().__init__(f"{heading}:\n{details}")
        self.heading = heading


class _BreakpointReached(BaseException):
    """Raised by `breakpoint()`. It is a BaseException, so `except Exception` ignores it."""


@lru_cache(maxsize=1)
def load_program(task: RunningTask) -> Program:
    """Unpickle the job's Program, once for each task. Raise Mrv1Error if it cannot be loaded."""
    path = task.work_dir / PROGRAM_FILE
    if not path.exists():
        raise Mrv1Error("The job names a Python class, which only jobtracker.client.Job can set up")
    _prepare_process(task)
    with path.open("rb") as file:
        if (header := file.readline()) not in _UNPICKLERS:
            raise Mrv1Error(
                f"The job's code is for {header.decode().strip()}, but this tracker runs "
                f"{HEADER.decode().strip()}. Submit it with the same versions."
            )
        os.environ[LOADING_VARIABLE] = "1"
        with explain_user_errors(lambda: "The job's code could not be loaded"):
            program: Program = _UNPICKLERS[header](file).load()
        del os.environ[LOADING_VARIABLE]
        if not task.spec.is_in_client:
            _restore_sources(pickle.load(file))
    return program


@contextmanager
def explain_user_errors(get_heading: Callable[[], str]) -> Iterator[None]:
    """Convert an exception into an Mrv1Error with `get_heading()` and the user's stack frames."""
    try:
        yield
    except Mrv1Error:
        raise
    except (Exception, SystemExit, _BreakpointReached) as error:
        report = traceback.TracebackException.from_exception(error)
        frames = [frame for frame in report.stack if not is_framework_file(frame.filename)]
        # pdb.set_trace() has no hook, and exits from bdb when it finds no input.
        user_frames = list(takewhile(lambda frame: frame.filename != _BDB_FILE, frames))
        has_no_prompt = len(user_frames) < len(frames) and _is_output_captured.is_set()
        if isinstance(error, _BreakpointReached) or has_no_prompt:
            raise UserCodeError(
                f"{BREAKPOINT_HEADING}\n{get_heading()}",
                "".join(traceback.format_list(user_frames)) + _BREAKPOINT_HINT,
            ) from None
        report.stack[:] = frames
        details = "".join(report.format()).rstrip()
        raise UserCodeError(get_heading(), f"{details}{_get_hint(error)}") from None


def is_framework_file(path: str) -> bool:
    """Return whether the source file `path` is part of the task code, and not the user's."""
    return path.startswith(_FRAMEWORK_DIRECTORY)


def _get_hint(error: BaseException) -> str:
    match error:
        case ModuleNotFoundError(name=str(name)):
            return f"\nInstall {name} where the trackers run, or ship it with files=."
        case FileNotFoundError(filename=str(name)) if not os.path.isabs(name):
            return "\nA task runs in a directory of its own. Ship what it reads with files=."
        case TypeError() if "'list_iterator'" in str(error) or "'itertools.chain'" in str(error):
            return "\nA key's values are an iterator. If they fit in memory, use list(values)."
    return ""


def _prepare_process(task: RunningTask) -> None:
    task.has_loaded_user_code = True
    _replace_environment(task.environment)
    os.chdir(task.work_dir)
    if task.spec.is_in_client:
        # Appended, so that imports find the user's original files, which have the breakpoints,
        # before the shipped copies.
        sys.path.append(str(task.work_dir))
        return
    _capture_output(task.log)
    throttle_collections()
    if not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = _raise_breakpoint_reached
    sys.path.insert(0, str(task.work_dir))
    release_common_name()


def _replace_environment(variables: dict[str, str]) -> None:
    # setenv searches all variables, so only those that the fork server has not set are assigned.
    inherited = dict(os.environ)
    for name in inherited.keys() - variables.keys():
        del os.environ[name]
    for name, value in variables.items() - inherited.items():
        os.environ[name] = value


def _raise_breakpoint_reached(*_arguments: object, **_options: object) -> NoReturn:
    raise _BreakpointReached


def _capture_output(log: StderrLog) -> None:
    """Redirect stdout, stderr and the traceback of a crash to `log`."""
    log.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with log.path.open("ab") as file:
        for descriptor in 1, 2:
            os.dup2(file.fileno(), descriptor)
    log.start_monitor()
    _is_output_captured.set()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        io.BufferedWriter(_LogStream(log)), "utf-8", "backslashreplace", line_buffering=True
    )
    faulthandler.enable(all_threads=False, c_stack=False)


def _restore_sources(sources: Mapping[str, Mapping[int, str]]) -> None:
    """Add `sources` to linecache, so that tracebacks quote code from the submitting machine."""
    for name, lines in sources.items():
        text = [lines.get(number, "\n") for number in range(1, max(lines) + 1)]
        linecache.cache[name] = 0, None, text, name


class _LogStream(io.RawIOBase):
    def __init__(self, log: StderrLog) -> None:
        self._log = log

    def fileno(self) -> int:
        return 2

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        self._log.write(text := bytes(data))
        return len(text)
