"""The fork server, which is the parent of every task child process.

It imports the task modules once and runs no task code, so it has no threads when it forks. Its
standard input is a socket that only the tracker holds. When the tracker exits for any reason, the
socket closes and the server kills every child.

A small task is several times cheaper in a child that has already run one. A child whose attempt
left its state unchanged therefore reports that it is idle, and receives the next attempt. One
that has run a user's functions exits, and the server forks a spare child when a core is free.
"""

import os
import selectors
import signal
import socket
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import NamedTuple, NoReturn

from common.util.gc_pause import pause_gc_for_imports
from tasktracker.launcher import CHILD_IS_IDLE, COMMAND, ChildRequirements, child, orphans
from tasktracker.launcher.umbilical_protocol import Exited, Finished, encode_message

IDLE_TIMEOUT_S = 10
JVM_IDLE_TIMEOUT_S = 60
"""The idle timeout of a child that keeps a JVM, which is much slower to restart."""
MAX_SPARE_CHILDREN = 3
SPARE_FORK_DELAY_S = 0.003
"""A fork blocks the server, so it waits until no command follows the previous one."""
PYTHON_PRELOAD = "tasktracker.tasks.python.preload"


class _RunningAttempt(NamedTuple):
    token: int
    connection: socket.socket
    """The child's end of the attempt's socket."""


class ForkServer:
    """Executes the tracker's commands. Children are forked if `use_fork`, and otherwise spawned."""

    def __init__(self, use_fork: bool) -> None:
        self._use_fork = use_fork
        self._control = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._pids: dict[int, int] = {}
        """Child pids by attempt token."""
        # The next three dictionaries are keyed by pid.
        self._attempts: dict[int, _RunningAttempt] = {}
        self._reuse_sockets: dict[int, socket.socket] = {}
        """The sockets on which forked children report that they are idle and receive attempts."""
        self._idle_since: dict[int, float] = {}
        self._pids_with_jvm: set[int] = set()
        self._spare_pids: set[int] = set()
        """The idle children that have run no attempt."""
        self._missing_spare_count = 0
        self._core_count = os.process_cpu_count() or 1
        self._signal_reader, self._signal_writer = socket.socketpair()
        self._selector = selectors.PollSelector()

    def serve(self) -> NoReturn:
        """Handle commands and child exits until the tracker disconnects or SIGTERM arrives."""
        orphans.adopt_orphans()
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: self._shutdown())
        self._selector.register(self._control, selectors.EVENT_READ, self._execute_command)
        self._selector.register(
            self._signal_reader, selectors.EVENT_READ, self._reap_exited_children
        )
        while True:
            should_fork = self._missing_spare_count and len(self._attempts) < self._core_count
            wait_s = IDLE_TIMEOUT_S if self._idle_since else None
            if events := self._selector.select(SPARE_FORK_DELAY_S if should_fork else wait_s):
                # Handle one event per iteration, because a handler may close another's socket.
                events[0][0].data()
            elif should_fork:
                self._fork_spare_child()
            for pid, idle_since in list(self._idle_since.items()):
                timeout_s = JVM_IDLE_TIMEOUT_S if pid in self._pids_with_jvm else IDLE_TIMEOUT_S
                if time.monotonic() - idle_since >= timeout_s:
                    self._kill_child(pid)

    def _execute_command(self) -> None:
        command, descriptors, _, _ = socket.recv_fds(self._control, COMMAND.size, 1)
        if not command:
            self._shutdown()
        token, requirements = COMMAND.unpack(command)
        if descriptors:
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, descriptors[0])
            self._start_attempt(token, ChildRequirements(requirements), connection)
        elif token in self._pids:
            self._kill_child(self._pids[token])

    def _start_attempt(
        self, token: int, requirements: ChildRequirements, connection: socket.socket
    ) -> None:
        connection.set_inheritable(False)
        try:
            if self._use_fork:
                self._preload_modules(requirements)
                pid = self._reuse_idle_child(connection, requirements)
                if pid is None:
                    self._send_attempt(pid := self._fork_child(connection), connection)
            else:
                pid = _spawn_child(connection)
        except OSError as error:
            _send_final_message(connection, Finished(f"Cannot start the task's process: {error}"))
        else:
            self._pids[token], self._attempts[pid] = pid, _RunningAttempt(token, connection)
            if ChildRequirements.JVM in requirements:
                self._pids_with_jvm.add(pid)

    def _preload_modules(self, requirements: ChildRequirements) -> None:
        """Import what `requirements` need, which takes longer than a small task."""
        if ChildRequirements.S3 in requirements:
            with suppress(ImportError):  # The child reports what to install.
                import s3fs  # noqa: F401
        if ChildRequirements.PYTHON in requirements:
            _preload_module(PYTHON_PRELOAD)
            available_count = MAX_SPARE_CHILDREN - max(len(self._spare_pids) - 1, 0)
            self._missing_spare_count = min(self._missing_spare_count + 1, available_count)

    def _reuse_idle_child(
        self, connection: socket.socket, requirements: ChildRequirements
    ) -> int | None:
        # A child that has run an attempt is kept for those after which it can be reused again.
        needs_spare = bool(
            requirements & (ChildRequirements.NEW_PROCESS | ChildRequirements.PYTHON)
        )
        needs_jvm = ChildRequirements.JVM in requirements
        for pid in list(reversed(self._idle_since)):
            if (pid in self._spare_pids, pid in self._pids_with_jvm) != (needs_spare, needs_jvm):
                continue
            del self._idle_since[pid]
            self._spare_pids.discard(pid)
            with suppress(ConnectionError):
                self._send_attempt(pid, connection)
                os.kill(pid, signal.SIGCONT)  # The child may have received SIGSTOP while idle.
                return pid
        return None

    def _send_attempt(self, pid: int, connection: socket.socket) -> None:
        socket.send_fds(self._reuse_sockets[pid], [b"."], [connection.fileno()])

    def _fork_spare_child(self) -> None:
        self._missing_spare_count -= 1
        with suppress(OSError):  # The next attempt tries again, and reports the error.
            self._spare_pids.add(pid := self._fork_child())
            self._idle_since[pid] = time.monotonic()

    def _fork_child(self, *unneeded_sockets: socket.socket) -> int:
        """Fork a child that waits for an attempt. It closes its copies of `unneeded_sockets`."""
        server_socket, child_socket = socket.socketpair()
        if pid := os.fork():
            child_socket.close()
            self._reuse_sockets[pid] = server_socket
            self._selector.register(
                server_socket, selectors.EVENT_READ, lambda: self._on_child_readable(pid)
            )
            return pid
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            sibling_sockets = (
                *self._reuse_sockets.values(),
                *(attempt.connection for attempt in self._attempts.values()),
            )
            for inherited in (
                self._control,
                self._signal_reader,
                self._signal_writer,
                server_socket,
                *sibling_sockets,
                *unneeded_sockets,
            ):
                inherited.close()
            child.run_forked(child_socket)
        finally:
            os._exit(1)

    def _on_child_readable(self, pid: int) -> None:
        report = b""
        with suppress(ConnectionError):
            report = self._reuse_sockets[pid].recv(1)
        if report == CHILD_IS_IDLE:
            self._idle_since[pid] = time.monotonic()
        else:
            self._kill_child(pid)
        # An exiting child's memory takes longer to free than the next task takes to start.
        if report:
            self._finish_attempt(pid, 0)

    def _kill_child(self, pid: int) -> None:
        _kill_process_group(pid)
        self._idle_since.pop(pid, None)
        self._pids_with_jvm.discard(pid)
        self._spare_pids.discard(pid)
        if reuse_socket := self._reuse_sockets.pop(pid, None):
            self._selector.unregister(reuse_socket)
            reuse_socket.close()

    def _reap_exited_children(self) -> None:
        self._signal_reader.recv(4096)
        with suppress(ChildProcessError):
            # WNOWAIT keeps the pid reserved, so the process group that is killed cannot belong to
            # an unrelated process.
            while exit_info := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                self._reap_child(exit_info.si_pid)

    def _reap_child(self, pid: int) -> None:
        self._kill_child(pid)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        # A running child adopts its own orphans, so any other child is an exited task's orphan.
        while (
            orphan_pids := orphans.list_child_pids()
            - self._attempts.keys()
            - self._reuse_sockets.keys()
        ):
            for orphan_pid in orphan_pids:
                _kill_process_group(orphan_pid)
                os.waitpid(orphan_pid, 0)
        self._finish_attempt(pid, status)

    def _finish_attempt(self, pid: int, status: int) -> None:
        if attempt := self._attempts.pop(pid, None):
            del self._pids[attempt.token]
            _send_final_message(attempt.connection, Exited(status))

    def _shutdown(self) -> NoReturn:
        children = self._attempts.keys() | self._reuse_sockets.keys()
        for pid in children:
            _kill_process_group(pid)
        for pid in children:
            self._reap_child(pid)
        os._exit(0)


@cache
def _preload_module(name: str) -> None:
    # A child's garbage collector would also write to, and so copy, these modules' pages.
    with pause_gc_for_imports():
        import_module(name)


def _spawn_child(connection: socket.socket) -> int:
    command = [sys.executable, "-P", "-m", child.__name__]
    actions = [(os.POSIX_SPAWN_DUP2, connection.fileno(), 0)]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=actions)


def _kill_process_group(pid: int) -> None:
    # Signal the process first: a new child may not have created its process group yet.
    for send_signal in os.kill, os.killpg:
        with suppress(ProcessLookupError, PermissionError):
            send_signal(pid, signal.SIGKILL)


def _send_final_message(connection: socket.socket, message: Exited | Finished) -> None:
    """Send `message` without blocking, and close `connection`."""
    with connection, suppress(OSError):
        with suppress(BlockingIOError):
            connection.send(encode_message(message), socket.MSG_DONTWAIT)
        connection.shutdown(socket.SHUT_WR)


def main(mode: str, preload: str) -> NoReturn:
    """Run the fork server. `mode` is "fork", which first imports `preload`, or "spawn"."""
    # numpy's BLAS would start a thread, which tasks do not need.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # So would Arrow's jemalloc, and a child forked while it holds a lock could deadlock.
    os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"
    if mode == "fork":
        _preload_module(preload)
    ForkServer(use_fork=mode == "fork").serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
