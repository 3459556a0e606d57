"""The embedded cluster: the real JobTracker and a real TaskTracker, inside a command."""

import inspect
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from common.config.cluster_target import ClusterTarget, get_cluster_target
from common.config.configuration import Configuration
from common.config.os_errors import report_write_errors
from common.config.properties import cluster, scheduling, web
from common.storage.private_directories import (
    ensure_private_tmp_dir,
    make_private_directory,
    wait_for_lock,
)
from jobtracker.minicluster import orphans
from tasktracker.launcher.task_launcher import TaskLauncher

if TYPE_CHECKING:
    from twisted.application.service import Service

    from common.rpc.client import RpcClient
    from jobtracker.service.application import JobTrackerApplication

type TrackerFactory = Callable[[JobTrackerApplication], Service]


@contextmanager
def open_cluster(conf: Configuration) -> Iterator[RpcClient]:
    """Connect to the cluster that `conf` names. A client-hosted one runs until the block exits."""
    with ExitStack() as stack:
        if get_cluster_target(conf).is_client_hosted:
            conf = stack.enter_context(start_embedded_cluster(conf))[1]
        from common.rpc.client import RpcClient

        yield stack.enter_context(RpcClient(conf))


@contextmanager
def start_embedded_cluster(
    conf: Configuration, *, runs_python: bool = False
) -> Iterator[tuple[Path, Configuration]]:
    """Run the cluster in a thread. Yield its directory and a client configuration for it.

    `runs_python` is passed to TaskLauncher.
    """
    # Start the fork server first, so that its imports run in parallel with this process's.
    with (
        _open_tracker_factory(conf, runs_python) as create_tracker,
        _create_cluster_directory(conf) as cluster_directory,
    ):
        from common.rpc.discovery import create_embedded_conf

        client_conf = create_embedded_conf(conf.copy_as_uninheritable(), cluster_directory)
        with _run_daemons(
            _build_daemon_conf(client_conf, cluster_directory, conf), create_tracker, conf
        ) as application:
            orphans.write_cluster_file(
                cluster_directory,
                conf,
                application.job_manager.system_dir,
                application.jobtracker_id,
            )
            yield cluster_directory, client_conf


@contextmanager
def _open_tracker_factory(conf: Configuration, runs_python: bool) -> Iterator[TrackerFactory]:
    if get_cluster_target(conf) is ClusterTarget.DASK:
        from jobtracker import dask

        with dask.open_tracker_factory(conf) as create_tracker:
            yield create_tracker
        return
    with TaskLauncher(conf, runs_python=runs_python) as launcher:

        def create_local_tracker(application: JobTrackerApplication) -> Service:
            from tasktracker.daemon import TaskTracker

            return TaskTracker(application.view.reactor, application.view.conf, launcher)

        yield create_local_tracker


@contextmanager
def _create_cluster_directory(conf: Configuration) -> Iterator[Path]:
    from common.rpc.discovery import get_embedded_root

    ensure_private_tmp_dir(conf)
    with report_write_errors(conf, cluster.TMP_DIR):
        root = make_private_directory(get_embedded_root(conf))
        orphans.remove_dead_clusters(root)
        with wait_for_lock(root):
            cluster_directory = Path(tempfile.mkdtemp(prefix="cluster-", dir=root))
            directory_lock = wait_for_lock(cluster_directory)
    with directory_lock, orphans.run_watchdog(cluster_directory):
        try:
            yield cluster_directory
        finally:
            orphans.remove_cluster(cluster_directory, directory_lock)


def _build_daemon_conf(
    client_conf: Configuration, cluster_directory: Path, user_conf: Configuration
) -> Configuration:
    conf = client_conf.copy()
    conf.set(cluster.TRACKER_HTTP_ADDRESS, "127.0.0.1:0")
    conf.set(web.HTTP_ADDRESS, "127.0.0.1:0")
    if get_cluster_target(user_conf) is ClusterTarget.EMBEDDED:
        conf.set(cluster.RECOVER, False)  # It never restarts, so it need not sync a job's state.
    defaults: dict[Any, object] = dict.fromkeys(cluster.SLOTS, max(os.process_cpu_count() or 1, 2))
    defaults[scheduling.ACCEPT_ANY_QUEUE] = scheduling.QUEUE_NAMES not in conf
    for name, value in (defaults | {cluster.LOCAL_DIRS: cluster_directory / "local"}).items():
        if name not in conf:
            conf.set(name, value)
    return conf


@contextmanager
def _run_daemons(
    conf: Configuration, create_tracker: TrackerFactory, user_conf: Configuration
) -> Iterator[JobTrackerApplication]:
    reactor = _import_reactor()
    from twisted.application.service import MultiService

    from jobtracker.daemon import JobTracker
    from jobtracker.service.application import DEFAULT_OPTIONS

    options = DEFAULT_OPTIONS
    if get_cluster_target(user_conf) is ClusterTarget.DASK:
        from jobtracker.dask.options import create_jobtracker_options

        options = create_jobtracker_options(user_conf)
    daemons = MultiService()
    for daemon in (
        (job_tracker := JobTracker(reactor, conf, options)),
        create_tracker(job_tracker.application),
    ):
        daemon.setServiceParent(daemons)
    daemons.startService()
    reactor.addSystemEventTrigger("before", "shutdown", daemons.stopService)
    # The reactor installs no signal handlers, because the command handles Ctrl-C.
    thread = threading.Thread(target=reactor.run, args=(False,), name="reactor", daemon=True)
    thread.start()
    try:
        yield job_tracker.application
    finally:
        reactor.callFromThread(job_tracker.kill_all_jobs, reactor.stop)
        thread.join()


def _import_reactor() -> Any:
    # Twisted would import pyOpenSSL, which is slow, and which loopback does not need.
    sys.modules.setdefault("OpenSSL", None)  # type: ignore[arg-type]
    from twisted.internet import defer, reactor
    from twisted.logger import (
        FilteringLogObserver,
        LogLevel,
        LogLevelFilterPredicate,
        globalLogBeginner,
        textFileLogObserver,
    )

    # Twisted defers the import of asyncio, which is slow, until it calls this one function of it.
    defer.iscoroutine = inspect.iscoroutine  # type: ignore[attr-defined, assignment]
    error_filter: Any = LogLevelFilterPredicate(LogLevel.error)
    stderr: Any = textFileLogObserver(sys.stderr)
    observer: Any = FilteringLogObserver(stderr, [error_filter])
    globalLogBeginner.beginLoggingTo([observer], redirectStandardIO=False)
    return reactor
