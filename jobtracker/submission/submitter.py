"""Validate a job, compute its splits, write its job directory and submit it to the JobTracker."""

import hashlib
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from common.config.configuration import Configuration
from common.config.os_errors import DISK_FULL_ERRNOS
from common.config.properties import job, python, submission
from common.config.properties.cluster import SYSTEM_DIR, TMP_DIR
from common.config.properties.java import NO_JAVA_TRACKER
from common.config.properties.storage import FRAMEWORK
from common.errors import ConfigError, Mrv1Error, RefusedError
from common.jobfiles.job_directory import JobDirectory
from common.model.ids import JobId
from common.model.job_status import JobStatus
from common.model.splits import SplitMetaInfo
from common.rpc import requests
from common.storage import FileSystemPath, is_hdfs_path, resolve_path
from common.storage.durability import sync_tree
from jobtracker.submission.command_checks import (
    check_commands,
    use_launch_directory,
)
from jobtracker.submission.errors import OutputExistsError
from jobtracker.submission.format_checks import check_formats, locate_partition_file
from jobtracker.submission.hdfs_warnings import find_locality_warning
from jobtracker.submission.input_files import check_text_input, get_input_patterns, list_input_files
from jobtracker.submission.job_jar import JobJar, ShippedFiles, build_job_jar
from jobtracker.submission.job_watcher import RpcCaller, call_with_retry
from jobtracker.submission.map_count import explain_map_count
from jobtracker.submission.specification import (
    JobSpecification,
    WarningHandler,
    parse_specification,
    set_client_properties,
)
from jobtracker.submission.splits import LocatedSplit, compute_splits

_SUBMIT_RETRY_TIMEOUT_S = 60


class Submission(NamedTuple):
    """An accepted job: its id, its initial status and what was written to its directory."""

    job: JobId
    status: JobStatus
    conf: Configuration
    """The configuration that was written to job.xml."""
    splits: Sequence[LocatedSplit]
    input_file_count: int | None
    """None if the caller supplied the splits."""
    map_count_note: str = ""
    """Why the number of splits differs from the job's hint, if it does."""


class JobSubmitter:
    """Submits jobs through `connection`.

    It is thread-safe, prints nothing and does not modify its arguments.
    """

    def __init__(self, connection: RpcCaller, *, embedded: bool = False) -> None:
        """`embedded` means that the JobTracker ends with this process, and recovers no job.

        Tasks may then run in this process's working directory.
        """
        self._connection = connection
        self._embedded = embedded

    def submit(
        self,
        conf: Configuration,
        *,
        extra_files: ShippedFiles | None = None,
        splits: Sequence[LocatedSplit] | None = None,
        warn: WarningHandler = lambda _: None,
    ) -> Submission:
        """Submit the job with `conf`. Raise Mrv1Error, and leave no files, if it is rejected.

        `extra_files` are added to job.jar, and warnings are passed to `warn`. With `splits`, map
        task n gets `splits[n]` and the input is not listed.
        """
        specification = parse_specification(conf, warn)
        conf = specification.conf
        job_id = self._connection.call(requests.GetNewJobId())
        cluster_info = self._connection.call(requests.GetClusterInfo())
        directory = JobDirectory(resolve_path(cluster_info.system_dir, conf), job_id)
        with build_job_jar(conf, extra_files or {}) as jar:
            _check_output(conf)
            input_files = list_input_files(conf) if splits is None else []
            check_text_input(input_files, conf)
            check_formats(conf, input_files)
            locate_partition_file(conf, jar)
            self._check_commands(specification, jar, warn)
            input_file_count, map_count_note = None, ""
            if splits is None:
                splits = compute_splits(input_files, conf, cluster_info.trackers)
                for warning in find_locality_warning(input_files):
                    warn(warning)
                input_file_count = len(input_files)
                map_count_note = explain_map_count(input_files, len(splits), conf)
            input_uris = (resolve_path(pattern, conf).uri for pattern in get_input_patterns(conf))
            conf.set(job.INPUT_DIR, ",".join(input_uris))
            _set_derived_properties(conf, directory, len(splits), len(cluster_info.trackers))
            _write_job_directory(directory, conf, jar, splits, durable=not self._embedded)
        return Submission(
            job_id,
            self._send_submit_request(directory),
            conf,
            splits,
            input_file_count,
            map_count_note,
        )

    def submit_java_job(
        self,
        job_id: JobId,
        conf: Configuration,
        files: ShippedFiles,
        splits: Sequence[LocatedSplit],
    ) -> JobStatus:
        """Submit a job that Hadoop's client has already checked, and that has its `job_id`."""
        conf = conf.copy()
        conf.validate()
        set_client_properties(conf)
        cluster_info = self._connection.call(requests.GetClusterInfo())
        if cluster_info.trackers and not any(
            tracker.can_run_java for tracker in cluster_info.trackers
        ):
            raise RefusedError(NO_JAVA_TRACKER)
        directory = JobDirectory(resolve_path(cluster_info.system_dir, conf), job_id)
        _set_derived_properties(conf, directory, len(splits), len(cluster_info.trackers))
        with build_job_jar(conf, files) as jar:
            _write_job_directory(directory, conf, jar, splits, durable=not self._embedded)
        return self._send_submit_request(directory)

    def _check_commands(
        self, specification: JobSpecification, jar: JobJar, warn: WarningHandler
    ) -> None:
        runs_locally = self._embedded and specification.conf[FRAMEWORK] != "dask"
        if runs_locally and not jar.entries:
            use_launch_directory(specification, warn)
        check_commands(specification, jar, warn, runs_locally=runs_locally)

    def _send_submit_request(self, directory: JobDirectory) -> JobStatus:
        # After any other error the JobTracker may have accepted the job, so its files are kept.
        try:
            return call_with_retry(
                self._connection, requests.SubmitJob(directory.job), _SUBMIT_RETRY_TIMEOUT_S
            )
        except RefusedError:
            directory.path.remove()
            raise


def _set_derived_properties(
    conf: Configuration, directory: JobDirectory, split_count: int, tracker_count: int
) -> None:
    if not is_hdfs_path(directory.path):
        conf.set(submission.JAR_COPIES, min(conf[submission.JAR_COPIES], max(tracker_count, 1)))
    conf.set(job.MAP_TASKS, split_count)


def _check_output(conf: Configuration) -> None:
    if conf[job.OUTPUT_FORMAT] == "NullOutputFormat" and job.OUTPUT_DIR not in conf:
        return
    if not (location := conf[job.OUTPUT_DIR]):
        raise ConfigError(f"Output directory not set in JobConf: set {job.OUTPUT_DIR.name}")
    output = resolve_path(location, conf)
    if conf[python.OVERWRITE]:
        from common.committers.replacing_committer import check_replaceable

        check_replaceable(output)
    elif output.is_link() or output.exists():
        raise OutputExistsError(
            f"Output directory {output} already exists{_suggest_removal(output)}"
        )
    if output.local_path:
        _check_can_create(output)


def _suggest_removal(output: FileSystemPath) -> str:
    """Return the command that deletes `output`, but only if it is an empty directory."""
    with suppress(OSError):
        if (status := output.get_status()) and status.is_dir and not output.list_status():
            remove_command = f"hadoop fs -rmdir {shlex.quote(output.uri)}"
            return f"\nIt is empty, as after a job that failed. Remove it with: {remove_command}"
    return ""


def _check_can_create(output: FileSystemPath) -> None:
    parent = output.parent
    while (status := parent.get_status()) is None:
        parent = parent.parent
    if not status.is_dir:
        raise Mrv1Error(f"Cannot create the output directory {output}: {parent} is a file")


def _write_job_directory(
    directory: JobDirectory,
    conf: Configuration,
    jar: JobJar,
    splits: Sequence[LocatedSplit],
    *,
    durable: bool,
) -> None:
    try:
        directory.path.mkdir(mode=0o700)
    except OSError as error:
        raise _explain_write_error(directory, error) from None
    try:
        conf.set(submission.CACHE_FILE_NAMES, "/".join(jar.cache_file_names))
        conf.set(submission.CACHE_ARCHIVE_NAMES, "/".join(jar.cache_archive_names))
        conf.set(submission.JAR_CHECKSUM, _write_jar(directory, jar, conf[submission.JAR_COPIES]))
        directory.write_splits(
            [split for split, _ in splits],
            [SplitMetaInfo(split.length, hosts) for split, hosts in splits],
        )
        directory.xml.replace_bytes(conf.to_xml())
        if durable and (local_path := directory.path.local_path):
            sync_tree(local_path)  # An acknowledged job must be recoverable after a power failure.
    except BaseException as error:
        directory.path.remove()
        if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
            raise _explain_write_error(directory, error) from None
        raise


def _explain_write_error(directory: JobDirectory, error: OSError) -> Mrv1Error:
    return Mrv1Error(
        f"Cannot write the job's files to {directory.path} ({SYSTEM_DIR.name}, by default under "
        f"{TMP_DIR.name}): {error.strerror or error}"
    )


def _write_jar(directory: JobDirectory, jar: JobJar, copy_count: int) -> str:
    """Write `copy_count` copies of `jar`, and return its SHA-256 checksum.

    In a real HDFS, the copies are the replicas of one file.
    """
    with (jar_path := directory.get_jar_path(0)).create() as file:
        jar.write(file)
    if is_hdfs_path(jar_path):
        jar_path.set_replication(copy_count)
        copy_count = 1
    digest = hashlib.sha256()
    with jar_path.open() as file, ExitStack() as stack:
        replicas = [
            stack.enter_context(directory.get_jar_path(copy_index).create())
            for copy_index in range(1, copy_count)
        ]
        while chunk := file.read(1 << 20):
            digest.update(chunk)
            for replica in replicas:
                replica.write(chunk)
    return digest.hexdigest()
