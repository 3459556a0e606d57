"""Times three ordinary Python jobs through `Job`, beside a single-process script and the peers.

Each engine runs as a whole process and prints a checksum of its results, and all must be equal.
`batch` is `events` in the batch form. A peer that is not installed is left out. This file
imports nothing from `tests`, because each job would then ship that whole package.
"""

import argparse
import collections
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from importlib.util import find_spec
from pathlib import Path

PAGERANK_ITERATIONS = 10


def compute_checksum(rows) -> int:
    return sum(zlib.crc32(repr(row).encode()) for row in rows)


def write_shards(directory: Path, lines: list[str], shard_count: int = 4) -> None:
    directory.mkdir()
    for index in range(shard_count):
        (directory / f"shard-{index}").write_text("".join(lines[index::shard_count]))


def read_lines(directory: str):
    for path in sorted(Path(directory).iterdir()):
        with path.open() as file:
            for line in file:
                yield line.rstrip("\n")


# events: group JSON lines by a tuple key, with tuple values and a combiner.


def generate_events(directory: Path, rng: random.Random, scale: float) -> None:
    events = (
        {
            "country": f"c{rng.randrange(200)}",
            "day": rng.randrange(365),
            "cents": rng.randrange(10_000),
            "page": f"/p/{rng.randrange(10**6)}",
        }
        for _ in range(int(2_000_000 * scale))
    )
    write_shards(directory, [json.dumps(event) + "\n" for event in events])


def map_event(offset, line):
    event = json.loads(line)
    yield (event["country"], event["day"]), (1, event["cents"])


def reduce_events(key, values):
    row_count = total_cents = 0
    for count, cents in values:
        row_count += count
        total_cents += cents
    yield key, (row_count, total_cents)


# join: a reduce-side join of orders and customers, with tagged values and no combiner.


def generate_join(directory: Path, rng: random.Random, scale: float) -> None:
    customer_count = int(200_000 * scale)
    lines = [f"C,{index},name{rng.randrange(10**6)}\n" for index in range(customer_count)]
    lines += [
        f"O,{rng.randrange(customer_count)},{rng.randrange(10_000)}\n"
        for _ in range(15 * customer_count)
    ]
    rng.shuffle(lines)
    write_shards(directory, lines)


def map_join(offset, line):
    table, customer_id, field = line.split(",")
    yield int(customer_id), (table, field)


def reduce_join(customer_id, rows):
    name, total_cents = None, 0
    for table, field in rows:
        if table == "C":
            name = field
        else:
            total_cents += int(field)
    yield customer_id, (name, total_cents)


# pagerank: a chain of jobs, with float and list values.


def generate_pagerank(directory: Path, rng: random.Random, scale: float) -> None:
    node_count = int(50_000 * scale)
    lines = [
        " ".join(map(str, [node, *rng.sample(range(node_count), 8)])) + "\n"
        for node in range(node_count)
    ]
    write_shards(directory, lines)


def map_adjacency(offset, line):
    node, *targets = map(int, line.split())
    yield from map_rank(node, (1.0, targets))


def map_rank(node, state):
    rank, targets = state
    yield node, targets
    for target in targets:
        yield target, rank / len(targets)


def reduce_rank(node, values):
    targets, contributions = [], []
    for value in values:
        if isinstance(value, list):
            targets = value
        else:
            contributions.append(value)
    yield node, (0.15 + 0.85 * sum(sorted(contributions)), targets)


# name: (generator, stages of (mapper, combiner, reducer), equivalent SQL or None)
WORKLOADS = {
    "events": (
        generate_events,
        [(map_event, reduce_events, reduce_events)],
        "select country, day, count(*), sum(cents) from read_ndjson('{input}/*') group by all",
    ),
    "join": (generate_join, [(map_join, None, reduce_join)], None),
    "pagerank": (
        generate_pagerank,
        [(map_adjacency, None, reduce_rank)]
        + [(map_rank, None, reduce_rank)] * (PAGERANK_ITERATIONS - 1),
        None,
    ),
}


def run_mrv1(workload: str, input_directory: str):
    from jobtracker.client import Job

    source = input_directory
    with tempfile.TemporaryDirectory() as output_directory:
        for index, (mapper, combiner, reducer) in enumerate(WORKLOADS[workload][1]):
            source = Job(
                input=source,
                output=f"{output_directory}/{index}",
                mapper=mapper,
                combiner=combiner,
                reducer=reducer,
                reduces=2,
            )
        return list(source.results())


def run_mrv1_batches(workload: str, input_directory: str):
    import numpy as np
    import pyarrow as pa

    from jobtracker.client import Job, batch

    @batch
    def map_events(positions, events):
        values = [np.ones(len(events), np.int64), events["cents"]]
        keys = events.select(["country", "day"]).to_struct_array()
        return keys, pa.StructArray.from_arrays(values, ["count", "cents"])

    @batch
    def sum_events(keys, lists):
        starts = lists.offsets.to_numpy()[:-1]
        sums = [np.add.reduceat(field.to_numpy(), starts) for field in lists.values.flatten()]
        return keys, pa.StructArray.from_arrays(sums, ["count", "cents"])

    stages = {"mapper": map_events, "combiner": sum_events, "reducer": sum_events}
    return list(Job(input=input_directory, input_format="jsonl", reduces=2, **stages).results())


def run_script(workload: str, input_directory: str):
    """The same functions in one process, grouped in an in-memory dict."""
    records = enumerate(read_lines(input_directory))
    for mapper, _, reducer in WORKLOADS[workload][1]:
        groups = collections.defaultdict(list)
        for record in records:
            for key, value in mapper(*record):
                groups[key].append(value)
        records = [pair for key in sorted(groups) for pair in reducer(key, groups[key])]
    return records


def run_pyspark(workload: str, input_directory: str):
    from pyspark import SparkConf, SparkContext

    os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = SparkConf().setMaster("local[2]").set("spark.ui.enabled", "false")
    context = SparkContext(
        conf=conf.set("spark.driver.host", "127.0.0.1").set("spark.driver.bindAddress", "127.0.0.1")
    )
    records = context.textFile(input_directory).map(lambda line: (0, line))
    for mapper, combiner, reducer in WORKLOADS[workload][1]:
        pairs = records.flatMap(lambda record, mapper=mapper: mapper(*record))
        if combiner:
            records = pairs.reduceByKey(
                lambda left, right, combiner=combiner: next(combiner(None, (left, right)))[1], 2
            )
        else:
            records = pairs.groupByKey(2).flatMap(lambda group, reducer=reducer: reducer(*group))
    return records.collect()


def run_duckdb(workload: str, input_directory: str):
    import duckdb

    rows = duckdb.sql(WORKLOADS[workload][2].format(input=input_directory)).fetchall()
    return [(row[:2], row[2:]) for row in rows]


ENGINES = {
    "mrv1": run_mrv1,
    "mrv1_batches": run_mrv1_batches,
    "script": run_script,
    "pyspark": run_pyspark,
    "duckdb": run_duckdb,
}
# name: (workload, mrv1's engine, the target ratio to each other engine)
ROWS = {
    "events": ("events", "mrv1", {"script": 0.5, "pyspark": 0.3}),
    "join": ("join", "mrv1", {"script": 0.45, "pyspark": 0.3}),
    "pagerank": ("pagerank", "mrv1", {"script": 0.9, "pyspark": 0.3}),
    "batch": ("events", "mrv1_batches", {"duckdb": 2}),
}


def measure_engine(workload: str, engine: str, input_directory: Path):
    """Return the wall time of one run in seconds, and the checksum of its results."""
    command = [sys.executable, "-P", __file__, "--run", workload, engine, str(input_directory)]
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{process.stderr[-3000:]}\n{engine} failed")
    return time.perf_counter() - start, process.stdout


def compare_engines(name: str, directory: Path, options: argparse.Namespace) -> None:
    workload, engine, targets = ROWS[name]
    if not (source := directory / workload).exists():
        WORKLOADS[workload][0](source, random.Random(options.seed), options.scale)
    peers = [p for p in targets if p not in options.skip and (p == "script" or find_spec(p))]
    times_s, checksums = collections.defaultdict(list), set()
    # The engines alternate, so that a change in the machine's speed affects all of them.
    for current_engine in [engine, *peers] * options.runs:
        elapsed_s, checksum = measure_engine(workload, current_engine, source)
        times_s[current_engine].append(elapsed_s)
        checksums.add(checksum)
        if len(checksums) > 1:
            sys.exit(f"The results of {name} differ between {engine} and {current_engine}")
    wall_s = statistics.median(times_s[engine])
    for peer, target in targets.items():
        if peer not in peers:
            print(f"{name:<10}{wall_s:6.2f} s  {peer} is left out")
            continue
        peer_s = statistics.median(times_s[peer])
        ratio = wall_s / peer_s
        summary = f"{wall_s:6.2f} s{ratio:6.2f} x {peer}'s {peer_s:.2f} s"
        print(f"{name:<10}{summary}  target {target}{' MISSED' * (ratio > target)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="by default, all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--skip", nargs="+", default=[], choices=["pyspark", "duckdb"])
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        workload, engine, input_directory = options.run
        print(compute_checksum(ENGINES[engine](workload, input_directory)))
        return
    with tempfile.TemporaryDirectory() as directory:
        for name in options.rows or ROWS:
            compare_engines(name, Path(directory), options)


if __name__ == "__main__":
    main()
