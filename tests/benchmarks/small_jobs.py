"""Times jobs on one line of input, whose time is all start-up and fixed costs.

`warm` is a `Job` on an embedded cluster that has already run one. `chain` is a whole script of ten
chained jobs. `mrjob` is mrjob's word count example, relative to mrjob's local runner.
"""

import argparse
import statistics
import sys
import tempfile

from tests.benchmarks.measure import Workspace, format_target

WARM_JOB_COUNT = 20
WARM_TARGET = 0.5
MRJOB_TARGET = 1.0
FUNCTIONS = """
import pathlib, statistics, sys, time
from jobtracker.client import Job

def split_words(offset, line):
    yield from ((word, 1) for word in line.split())

def keep(word, count):
    yield word, count

def total(word, counts):
    yield word, sum(counts)
"""
WARM_SCRIPT = """
times_s = []
for number in range(1 + int(sys.argv[1])):
    start = time.perf_counter()
    job = Job(input="line.txt", output=f"out/{number}", mapper=split_words, reducer=total)
    assert dict(job.results()) == {"a": 2, "b": 1}
    times_s.append(time.perf_counter() - start)
pathlib.Path("median").write_text(str(statistics.median(times_s[1:])))
"""
CHAIN_SCRIPT = """
job = Job(input="line.txt", mapper=split_words, reducer=total)
for _ in range(9):
    job = Job(input=job, mapper=keep, reducer=total)
assert dict(job.results()) == {"a": 2, "b": 1}
"""
MRJOB = (
    f"{sys.executable} -m mrjob.examples.mr_word_freq_count line.txt --no-conf -q -r {{}}"
    """ | sort | cmp - <(printf '"a"\\t2\\n"b"\\t1\\n')"""
)
HADOOP_RUNNER = "hadoop --hadoop-bin hadoop --hadoop-streaming-jar hadoop-streaming.jar"


def time_warm_job(workspace, python):
    """Return the median seconds of WARM_JOB_COUNT jobs that the interpreter `python` runs."""
    workspace.run([python, "-c", FUNCTIONS + WARM_SCRIPT, WARM_JOB_COUNT])
    return float((workspace.root / "median").read_text())


def measure_warm(workspace, options):
    pythons = list(filter(None, [sys.executable, options.baseline_python]))
    runs = [[time_warm_job(workspace, python) for python in pythons] for _ in range(options.runs)]
    elapsed_s, *baseline_s = map(statistics.median, zip(*runs, strict=True))
    return (
        format_ratio(elapsed_s, *baseline_s, WARM_TARGET) if baseline_s else f"{elapsed_s:7.3f} s"
    )


def measure_chain(workspace, options):
    command = [sys.executable, "-c", FUNCTIONS + CHAIN_SCRIPT]
    return f"{statistics.median(workspace.run(command).wall for _ in range(options.runs)):7.3f} s"


def measure_mrjob(workspace, options):
    pairs = [
        [workspace.run(MRJOB.format(runner)).wall for runner in (HADOOP_RUNNER, "local")]
        for _ in range(options.runs)
    ]
    return format_ratio(*map(statistics.median, zip(*pairs, strict=True)), MRJOB_TARGET)


def format_ratio(elapsed_s, baseline_s, target):
    ratio = elapsed_s / baseline_s
    return (
        f"{elapsed_s:7.3f} s / {baseline_s:5.3f} s = {ratio:5.2f}  {format_target(ratio, target)}"
    )


ROWS = {"warm": measure_warm, "chain": measure_chain, "mrjob": measure_mrjob}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="by default, all")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--baseline-python", help="for `warm`: a Python that has an earlier mrv1")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as scratch_directory:
        workspace = Workspace(scratch_directory)
        (workspace.root / "line.txt").write_text("a b a\n")
        for name in options.rows or ROWS:
            print(f"{name:<8}{ROWS[name](workspace, options)}", flush=True)


if __name__ == "__main__":
    main()
