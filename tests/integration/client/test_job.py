"""The Job lifecycle. Lambdas and local functions are pickled by value, so no test is shipped."""

import asyncio
import logging
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from common.model.states import JobState
from jobtracker.client import Job, Mrv1Error
from tests.support.cluster import wait_until

TEXT = b"the cat\nthe dog\n"
COUNTS = {"the": 2, "cat": 1, "dog": 1}
WORD_COUNT_STAGES = {
    "mapper": lambda _, line: [(word, 1) for word in line.split()],
    "reducer": lambda word, counts: (word, sum(counts)),
}
FRAMEWORK = "Map-Reduce Framework"


def create_blocking_mapper(marker):
    def block_forever(*_):
        marker.touch()
        time.sleep(100)

    return block_forever


def test_each_task_has_a_new_process_that_the_fork_server_has_prepared(make_job):
    def describe_process(index, _):
        task_count = sys.task_count = getattr(sys, "task_count", 0) + 1
        yield os.getpid(), (task_count, "tasktracker.tasks.python.preload" in sys.modules)

    for _ in range(2):  # The second job starts in spare children.
        records = dict(make_job(mapper=describe_process, maps=5, reduces=0).results())
        assert list(records.values()) == [(1, True)] * 5


def test_a_task_caches_the_bytecode_of_an_installed_module(make_job, tmp_path, monkeypatch):
    (library := tmp_path / "library").mkdir()
    (library / "uncompiled.py").write_text("VALUE = 1")
    monkeypatch.setenv("PYTHONPATH", str(library), prepend=os.pathsep)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    job = make_job(mapper=lambda index, _: (index, __import__("uncompiled").VALUE))
    assert list(job.results()) == [(0, 1)]
    assert len(list(library.glob("__pycache__/uncompiled.*.pyc"))) == 1


def test_a_task_has_its_own_properties_and_no_variable_of_the_fork_server(make_job):
    def read_variables(*_):
        names = "io_sort_mb", "mapred_task_timeout", "OPENBLAS_NUM_THREADS"
        yield from ((name, os.environ.get(name)) for name in names)

    assert dict(make_job(mapper=read_variables, conf={"io.sort.mb": 7}).results()) == {
        "io_sort_mb": "7",
        "mapred_task_timeout": "600000",
        "OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS"),
    }


def test_word_count_writes_part_files_and_counters(make_job, tmp_path):
    job = make_job(TEXT, **WORD_COUNT_STAGES, combiner=WORD_COUNT_STAGES["reducer"], reduces=2)
    assert job.wait_for_completion() is True
    assert dict(job.results()) == COUNTS
    assert sorted(os.listdir(tmp_path / "out0")) == ["_SUCCESS", "part-00000", "part-00001"]
    assert (job.failure, job.status().state) == (None, JobState.SUCCEEDED)
    counters = job.counters[FRAMEWORK]
    assert (counters["Map output records"], counters["Combine output records"]) == (4, 3)


def test_submit_returns_while_the_job_runs_and_kill_ends_it(make_job, tmp_path):
    job = make_job(TEXT, mapper=create_blocking_mapper(tmp_path / "started"))
    assert job.submit() is job.submit()
    wait_until((tmp_path / "started").exists)
    assert job.status().state is JobState.RUNNING
    with pytest.raises(TimeoutError):
        job.wait_for_completion(timeout=0.01)
    job.kill()
    assert job.status().state is JobState.KILLED
    assert job.wait_for_completion() is False
    assert "killed" in job.failure
    with pytest.raises(Mrv1Error, match="has no results"):
        job.results()


def test_failure_includes_record_traceback_and_stdout(make_job, caplog):
    def parse_integer(offset, line):
        print("about to parse")
        os.system("echo from a program")
        yield line, int(line)

    job = make_job(b"12\ntwelve\n", mapper=parse_integer)
    assert job.wait_for_completion() is False
    for part in (
        "The mapper `parse_integer` failed on the record (3, 'twelve')",
        "yield line, int(line)",
        "ValueError: invalid literal for int()",
        "about to parse\nfrom a program",
    ):
        assert part in job.failure
    assert "tasktracker" not in job.failure
    assert job.failure in caplog.text


def test_rejected_job_raises_and_can_be_resubmitted(make_job, tmp_path):
    (tmp_path / "out0").mkdir()
    job = make_job(TEXT, **WORD_COUNT_STAGES)
    with pytest.raises(Mrv1Error, match="already exists"):
        job.submit()
    with pytest.raises(Mrv1Error, match="call submit"):
        job.status()
    (tmp_path / "out0").rmdir()
    assert dict(job.results()) == COUNTS


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"mapper": lambda line: line}, TypeError, r"must take \(key, value\)"),
        ({"mapper": (pair for pair in ())}, TypeError, "without calling it"),
        ({"mapper": dict}, TypeError, "needs __call__"),
        ({"reducer": asyncio.sleep}, TypeError, "must not be async"),
        ({"partitioner": lambda key: 0}, TypeError, r"\(key, reduces\)"),
        ({"partitioner": max, "total_order": True}, TypeError, "takes no partitioner"),
        ({"group_by": len, "reducer": "cat"}, TypeError, "needs a reducer"),
        ({"input": []}, TypeError, "one or more paths"),
        ({"conf": "job.xml"}, TypeError, "use Job.from_xml"),
        ({"conf": ["a=b"]}, TypeError, "takes a dict"),
        ({"reduces": -1}, Mrv1Error, "mapred.reduce.tasks must be"),
        ({"files": {"../up": b""}}, Mrv1Error, "relative path"),
    ],
)
def test_constructor_rejects_invalid_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Job(**arguments)


def test_existing_input_path_is_not_expanded_as_a_glob(make_job, tmp_path):
    (tmp_path / "data[1].txt").write_text("meant\n")
    (tmp_path / "data1.txt").write_text("other\n")
    assert list(make_job(input=tmp_path / "data[1].txt", **WORD_COUNT_STAGES).results()) == [
        ("meant", 1)
    ]


def test_unpicklable_function_is_rejected(make_job, tmp_path):
    with (tmp_path / "log").open("w") as log, pytest.raises(Mrv1Error, match="cannot be sent"):
        make_job(TEXT, mapper=lambda _, line: log.write(line)).submit()


def test_commands_mix_with_functions(make_job, tmp_path):
    (script := tmp_path / "split words.sh").write_text("tr ' ' '\\n'\n")
    command_mapper_job = make_job(
        TEXT,
        mapper=str(script),
        files=[script],
        reducer=lambda word, counts: (word, len([*counts])),
    )
    command_reducer_job = make_job(
        b"10\n9\n", mapper=lambda _, line: (int(line), "x"), reducer="cat"
    )
    aggregate = make_job(
        TEXT, mapper=lambda _, line: ("LongValueSum:letters", len(line)), reducer="aggregate"
    )
    combined = make_job(
        b"10\n9\n10\n9\n",
        mapper=lambda _, line: (int(line), 1),
        combiner="cat",
        reducer=lambda key, values: (key, sum(map(int, values))),
        maps=2,
    )
    assert dict(command_mapper_job.results()) == COUNTS
    assert list(command_reducer_job.results()) == [("9", "x"), ("10", "x")]
    assert dict(aggregate.results()) == {"letters": "14"}
    assert dict(combined.results()) == {"9": 2, "10": 2}


def test_from_xml_arguments_override_the_job_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_bytes(TEXT)
    settings = {
        "mapred.input.dir": "in",
        "mapred.output.dir": "out",
        "mrv1.map.command": "tr a-z A-Z",
        "mapred.reduce.tasks": 5,
    }
    rows = (f"<property><name>{n}</name><value>{v}</value></property>" for n, v in settings.items())
    (tmp_path / "shout.xml").write_text(f"<configuration>{''.join(rows)}</configuration>")
    job = Job.from_xml("shout.xml", conf={"mapred.reduce.tasks": 0})
    assert list(job.results()) == [("THE CAT", ""), ("THE DOG", "")]
    assert job.status().name == "shout"
    assert (
        dict(Job.from_xml("shout.xml", output="other", reduces=1, **WORD_COUNT_STAGES).results())
        == COUNTS
    )


def test_glob_characters_in_chained_paths_are_literal(make_job, tmp_path):
    (glob_like_path := tmp_path / "a,b {c}").write_bytes(TEXT)
    first_job = make_job(input=[glob_like_path], output=tmp_path / "x,y[1]", **WORD_COUNT_STAGES)
    assert dict(make_job(input=first_job).results()) == COUNTS


def test_a_chain_waits_in_the_background_and_keeps_types(make_job, tmp_path):
    gate = tmp_path / "gate"

    def wait_for_gate(_, line):
        while not gate.exists():
            time.sleep(0.02)
        return [((len(word), word), [1]) for word in line.split()]

    first_job = make_job(
        TEXT, mapper=wait_for_gate, reduces=2, conf={"mapred.output.compress": True}
    )
    second_job = make_job(
        input=first_job,
        mapper=lambda key, counts: (key[1], counts[0]),
        reducer=WORD_COUNT_STAGES["reducer"],
    )
    killed_job = make_job(input=first_job).submit()
    assert second_job.submit().status().state is JobState.PREP
    killed_job.kill()
    gate.touch()
    assert dict(second_job.results()) == COUNTS
    assert killed_job.status().state is JobState.KILLED
    assert not (tmp_path / "out2").exists()


def test_a_chain_fails_with_its_first_job(make_job):
    last_job = make_job(input=make_job(TEXT, name="early", mapper=lambda *_: 1 / 0))
    assert last_job.wait_for_completion() is False
    assert "'early'" in last_job.failure
    assert "ZeroDivisionError" in last_job.failure


def test_a_chain_reads_commands_and_sequence_files(make_job):
    sequence_file_job = make_job(
        input=make_job(b"k\tv\n", mapper="cat"),
        mapper=lambda key, value: (value, key),
        conf={"mapred.output.format.class": "SequenceFileOutputFormat"},
    )
    assert list(make_job(input=sequence_file_job, mapper=lambda *pair: pair).results()) == [
        ("v", "k")
    ]
    with pytest.raises(Mrv1Error, match="reads text"):
        sequence_file_job.results()


def test_a_chain_in_an_object_store_with_spawned_tasks(make_job, bucket):
    conf = {"mrv1.tasktracker.launcher": "spawn"}
    first_job = make_job(
        TEXT, mapper=lambda offset, line: (offset, line), output=str(bucket / "one"), conf=conf
    )
    assert list(make_job(input=first_job, conf=conf).results()) == [(0, "the cat"), (8, "the dog")]


def test_threads_share_one_embedded_cluster_and_one_job(make_job):
    priorities = [{"mapred.job.priority": priority} for priority in ("LOW", "NORMAL", "HIGH")]
    jobs = [make_job(TEXT, **WORD_COUNT_STAGES, conf=conf) for conf in priorities]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda job: dict(job.results()), jobs * 2)) == [COUNTS] * 6
    assert len({job.status().job_id.rpartition("_")[0] for job in jobs}) == 1


def test_it_works_inside_a_running_event_loop(make_job):
    async def run_jobs():
        blocking_result = make_job(TEXT, **WORD_COUNT_STAGES).wait_for_completion()
        return blocking_result, await asyncio.to_thread(
            make_job(TEXT, **WORD_COUNT_STAGES).wait_for_completion
        )

    assert asyncio.run(run_jobs()) == (True, True)


def list_embedded_clusters():
    children = psutil.Process().children()
    return [
        child
        for child in children
        if child.status() != "zombie" and "cluster_child" in child.cmdline()[-1]
    ]


def test_a_changed_environment_gets_a_new_cluster_and_a_dead_one_is_replaced(
    make_job, tmp_path, monkeypatch
):
    monkeypatch.setenv("FLAVOR", "mint")
    stages = {"mapper": lambda *_: (os.environ["FLAVOR"], 1), "reduces": 0}
    assert dict(make_job(**stages).results()) == {"mint": 1}
    orphan = make_job(TEXT, mapper=create_blocking_mapper(tmp_path / "started")).submit()
    (cluster,) = list_embedded_clusters()
    cluster.kill()
    os.waitid(os.P_PID, cluster.pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(Mrv1Error, match="Cannot reach the JobTracker"):
        orphan.wait_for_completion()
    assert dict(make_job(**stages).results()) == {"mint": 1}


def test_cluster_startup_error_is_raised(make_job):
    with pytest.raises(Mrv1Error, match="nonsuch"):
        make_job(TEXT, conf={"mapred.jobtracker.taskScheduler": "nonsuch"}).submit()


def test_jobs_run_and_are_killed_on_a_remote_cluster(mrv1_cluster, make_job, tmp_path, caplog):
    caplog.set_level(logging.INFO, "mrv1")
    job = make_job(
        TEXT * 50, **WORD_COUNT_STAGES, maps=6, reduces=3, partitioner=lambda key, n: hash(key) % n
    )
    sorted_job = make_job(input=job, total_order=True, reduces=2)
    assert list(sorted_job.results()) == [("cat", 50), ("dog", 50), ("the", 100)]
    assert job.status().job_id in mrv1_cluster.log("jobtracker").read_text()
    assert "map 100%  reduce 100%" in caplog.text
    blocked_job = make_job(TEXT, mapper=create_blocking_mapper(tmp_path / "started")).submit()
    wait_until((tmp_path / "started").exists)
    blocked_job.kill()
    assert blocked_job.status().state is JobState.KILLED
