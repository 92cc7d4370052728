"""Collectives between processes: through the simulated NCCL, and through the real Open MPI."""

import os
import signal
import socket
import subprocess

import pytest

from tests.trace.traces import Trace
from tests.train import launch

# Either kind of rank: its launcher, and its GPUs.
BACK_ENDS = pytest.mark.parametrize(("launcher", "gpus"), [("mpirun", 0), ("torchrun", 1)])


@pytest.fixture
def start(simulated_weir):
    def started(launcher, count, scenario, gpus, seed=0, keep_going=True, **variables):
        weir = simulated_weir.on_simulated_gpu(seed, devices=4).with_variables(**variables)
        if not gpus:
            weir = without_leak_check(weir)
        program = weir.build_dir / "bin" / "collective_rank"

        def words(rank):
            return [program, scenario, gpus(rank)]

        given = words if callable(gpus) else [program, scenario, gpus]
        return launch.start(weir, launcher, count, given, keep_going=keep_going)

    return started


def without_leak_check(weir):
    """Open MPI leaks from plug-ins that it has unloaded, which no suppression can name."""
    return weir.with_variables(ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0")


@pytest.mark.parametrize(
    ("launcher", "count", "gpus", "seed"),
    [("torchrun", 4, 1, 0), ("srun", 2, 1, 7), ("mpirun", 2, 2, 8)],
)
@pytest.mark.sanitized
def test_gpu_processes_match_plain_arithmetic(start, launcher, count, gpus, seed):
    with start(launcher, count, "cases", gpus, seed, keep_going=False) as job:
        job.succeed()


@pytest.mark.sanitized
def test_three_cpu_processes_match_plain_arithmetic(start):
    with start("mpirun", 3, "cases", 0, keep_going=False) as job:
        job.succeed()


@pytest.mark.slow
def test_communicators_come_and_go_beside_an_old_one(start):
    with start("mpirun", 2, "many-communicators", 0, keep_going=False) as job:
        job.succeed(timeout=600)


def test_cpu_processes_in_two_network_namespaces_match_plain_arithmetic(start):
    if reason := launch.why_no_hosts():
        pytest.skip(reason)
    with start("hosts", 2, "large-cases", 0, keep_going=False) as job:
        job.succeed()


def test_an_mpi_that_the_program_started_is_left_to_it(weir):
    program = weir.build_dir / "bin" / "collective_mpi_owner"
    ended = launch.run(without_leak_check(weir), "mpirun", 2, [program])
    assert [each.stdout for each in ended] == ["2 ranks\n"] * 2


@pytest.mark.parametrize("launcher", ["torchrun", "srun"])
def test_cpu_processes_without_mpirun_are_told_so(start, launcher):
    with start(launcher, 2, "cases", 0) as job:
        for ended in job.wait():
            assert ended.status == 1
            assert f"{launcher} started these 2 processes" in ended.stderr
            assert "start them with mpirun" in ended.stderr


def test_processes_with_different_numbers_of_gpus_both_say_so(start):
    with start("torchrun", 2, "cases", lambda rank: 1 + rank) as job:
        for ended in job.wait():
            assert ended.status == 1
            assert "every process needs as many GPUs" in ended.stderr


@pytest.mark.parametrize(
    ("launcher", "gpus", "present", "awaited"),
    [
        ("torchrun", 1, 0, "1 of the job's processes, the first being 1"),
        ("torchrun", 1, 1, "process 0 at 127.0.0.1"),
        pytest.param("mpirun", 0, 0, "the other processes to start", marks=pytest.mark.training),
    ],
)
def test_joining_gives_up_on_an_absent_process(simulated_weir, launcher, gpus, present, awaited):
    weir = without_leak_check(simulated_weir).with_variables(WEIR_COLLECTIVE_TIMEOUT="0.1")
    script = f'[ "$RANK$OMPI_COMM_WORLD_RANK" = {present} ] && exec "$@"; exec sleep 60'
    words = ["sh", "-c", script, "sh", weir.build_dir / "bin" / "collective_rank", "cases", gpus]
    with launch.start(weir, launcher, 2, words) as job:
        (ended,) = job.wait([present], timeout=30)
    assert ended.status == 1
    assert f"timed out after 0.1 s of waiting for {awaited}" in ended.stderr


@pytest.mark.sanitized
def test_strays_do_not_harm_the_rendezvous(simulated_weir):
    """Process 0 meets silent, slow and babbling callers, and one from an earlier start."""
    program = [simulated_weir.build_dir / "bin" / "collective_rank", "agreed-batches", "1"]
    with launch.held_ports() as port:

        def spawn(rank, **variables):
            given = launch.variables_of("torchrun", rank, 2, port)
            given |= {"TORCHELASTIC_RESTART_COUNT": "1", "WEIR_COLLECTIVE_TIMEOUT": "60"}
            environment = simulated_weir.environment | given | variables
            return subprocess.Popen(program, env=environment, stdout=-1, stderr=-1, text=True)

        def connect():
            while first.poll() is None:
                try:
                    return socket.create_connection(("127.0.0.1", launch.derived_port(port)))
                except ConnectionRefusedError:
                    continue
            pytest.fail(first.communicate()[1])

        first = spawn(0)
        strays = [connect() for _ in range(100)]
        strays[-1].sendall(b"weir-meet")
        strays[-2].sendall(b"GET / HTTP/1.1\r\n" * 1000)
        strays[-3].sendall(b"weir-meet-1\n" + b"\xff" * 20)
        strays[-4].close()
        stale = spawn(1, TORCHELASTIC_RESTART_COUNT="0", WEIR_COLLECTIVE_TIMEOUT="0.2")
        assert "another start of this one" in stale.communicate()[1]
        for process in (spawn(1), first):
            assert (process.communicate(), process.returncode) == (("weight 11\n", ""), 0)
        for stray in strays:
            stray.close()


@pytest.mark.sanitized
def test_mismatched_calls_are_reported_on_every_cpu_rank_and_fail_the_job(start):
    usual = "all-reduce of 8 float32, sum"
    pairs = [
        (usual, "broadcast of 8 float32, root 0"),
        (usual, "all-reduce of 9 float32, sum"),
        (usual, "all-reduce of 8 int32, sum"),
        (usual, "all-reduce of 8 float32, max"),
        ("broadcast of 8 float32, root 0", "broadcast of 8 float32, root 1"),
    ]
    with start("mpirun", 2, "mismatches", 0) as job:
        for ended in job.wait():
            for line, (first, second) in zip(ended.stdout.splitlines(), pairs, strict=True):
                assert f'rank 0 is in "odd" ({first}), but rank 1 in "odd" ({second})' in line
    with start("mpirun", 2, "mismatches", 0, keep_going=False) as job:
        assert job.started[0].wait(60) != 0


@BACK_ENDS
def test_an_all_reduce_has_its_own_track_and_runs_beside_backward(start, tmp_path, launcher, gpus):
    with start(
        launcher, 2, "overlap", gpus, WEIR_TRACE=f"{tmp_path}/t.json", WEIR_THREADS="1"
    ) as job:
        job.succeed()
    files = list(tmp_path.iterdir())
    assert len(files) == 2
    for file in files:
        tasks = {each.name: each for each in Trace(file).slices()}
        reduce = tasks["all-reduce of bucket 0"]
        assert reduce.row == ("collective stream" if gpus else "collective worker 0")
        assert tasks["forward and backward"].end <= reduce.begin < tasks["backward"].end


# Faults that users of other engines met.


@BACK_ENDS
def test_ranks_with_5_and_6_batches_finish_with_equal_weights_if_they_agree(start, launcher, gpus):
    with start(launcher, 2, "agreed-batches", gpus, keep_going=False) as job:
        assert [each.stdout for each in job.succeed()] == ["weight 11\n"] * 2


@BACK_ENDS
@pytest.mark.sanitized
def test_ranks_with_5_and_6_batches_both_report_the_mismatch(start, launcher, gpus):
    with start(launcher, 2, "uneven-batches-and-loss", gpus) as job:
        names = ("all-reduce of the loss", "all-reduce in step 6")
        for ended, name in zip(job.wait(), names, strict=True):
            assert ended.status in (1, 86)  # The simulation fails a process with a finding.
            assert f"{name}: " in ended.stderr
            assert "do not match" in ended.stderr or "mismatched collective" in ended.stderr


@BACK_ENDS
@pytest.mark.sanitized
def test_a_rank_that_leaves_early_fails_the_other_long_before_the_time_out(start, launcher, gpus):
    with start(launcher, 2, "uneven-batches", gpus) as job:
        (ended,) = job.wait([1], timeout=60)
        assert ended.status == 1
        assert ended.stderr.startswith("all-reduce in step 6: ")
        assert ("rank 0 has closed" if gpus else "rank 0 has left after 5") in ended.stderr


@BACK_ENDS
@pytest.mark.parametrize(
    "fate", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.training)], ids=repr
)
def test_a_lost_rank_fails_the_others_within_the_time_out(start, launcher, gpus, fate):
    with start(launcher, 3, "stall", gpus, JOINED_TIMEOUT="1") as job:
        job.wait_until(lambda: job.read(1, "out"))
        job.signal(1, fate)
        for ended in job.wait([0, 2], timeout=30):
            assert ended.status == 1
            assert "all-reduce in step 4: " in ended.stderr


@BACK_ENDS
@pytest.mark.sanitized
def test_a_rank_out_of_memory_aborts_all_though_the_abort_blocks(start, launcher, gpus):
    """The abort would block for an hour. It does not even stop the GPU's work."""
    blocking = {"SIMGPU_NCCL_ABORT_MS": "3600000", "SIMGPU_NCCL_ABORT_STUCK": "1"}
    timeout = {"JOINED_TIMEOUT": "1"} if gpus else {}
    with start(
        launcher, 3, "out-of-memory", gpus, CLOSE_WITHIN="0.1", **blocking, **timeout
    ) as job:
        ended = job.wait(timeout=30)
    assert [each.status for each in ended] == [1] * 3
    assert "is out of memory" in ended[1].stderr
    for other in ended[::2]:
        assert other.stderr.startswith("all-reduce in step 3: ")
        assert gpus or "rank 1 could not start all-reduce in step 3: backward" in other.stderr
