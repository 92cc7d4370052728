"""Starts a job's processes as each launcher would, on loopback or in private network namespaces.

with start(weir, "torchrun", 2, [weir.program, "train", ...]) as job:
    job.signal(1, signal.SIGKILL)
    survivor = job.wait([0])[0]
"""

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support import Weir

# "hosts" is mpirun with its two ranks in different network namespaces.
LAUNCHERS = ("torchrun", "srun", "mpirun", "hosts")
INHERITED = re.compile(r"(LOCAL_)?(RANK|WORLD_SIZE)$|MASTER_|TORCHELASTIC_|SLURM_|OMPI_|PMIX?_")

# $1 is the job's folder. The inner shell becomes the process, and the outer one notes its status.
WRAPPER = """
at=$1/${RANK:-${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}}; shift
sh -c 'echo $$ >"$0.pid"; exec "$@" >"$0.out" 2>"$0.err"' "$at" "$@"
status=$?; echo $status >"$at.status"; exit $status
"""
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPI_SETTINGS = {
    "pml": "ob1",
    "btl_vader_single_copy_mechanism": "none",
    "odls_base_sigkill_timeout": "0",
}
SCRATCH_SETTINGS = ("orte_tmpdir_base", "btl_vader_backing_directory")
ON_LOOPBACK = {"btl": "self,vader", "oob_tcp_if_include": "lo", "plm": "isolated"}
ON_HOSTS = {"btl": "self,tcp", "oob_tcp_if_include": "wire", "btl_tcp_if_include": "wire"}
# So that each process shows how it ends by itself.
KEEP_GOING = {"orte_abort_on_non_zero_status": "0", "orte_enable_recovery": "1"}

UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--uts"]
HOSTS = ("192.0.2.1", "192.0.2.2")
# Runs its arguments on the first host, with $FAR a process on the second.
TWO_HOSTS = f"""
set -e
PATH=$PATH:/usr/sbin:/sbin
unshare --net --uts sleep 3600 & export FAR=$!
trap 'kill $FAR' EXIT
while [ "$(readlink /proc/$FAR/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
ip link add name wire type veth peer name wire netns $FAR
up='hostname $0; ip link set lo up; ip address add $1/24 dev wire; ip link set wire up'
sh -ec "$up" near {HOSTS[0]}
nsenter -t $FAR --net --uts sh -ec "$up" far {HOSTS[1]}
"$@"
"""
# What mpirun runs in place of ssh.
AGENT = '#!/bin/sh\nshift\nexec nsenter -t "$FAR" --net --uts sh -c "$*"\n'


@functools.cache
def why_no_hosts() -> str | None:
    """Why this machine cannot make the network namespaces of "hosts"; None if it can."""
    if not shutil.which("unshare"):
        return "there is no unshare"
    words = [*UNSHARE, "sh", "-c", TWO_HOSTS, "sh", "true"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60, check=False)
    return f"no network namespaces here: {done.stderr.strip()}" if done.returncode else None


def derived_port(master_port: int) -> int:
    """Where Weir meets for a given MASTER_PORT; see docs/collectives.md."""
    return 20000 + master_port % 9000


@contextlib.contextmanager
def held_ports() -> Iterator[int]:
    """A MASTER_PORT that is listened on, as torchrun's is. Its derived port is kept for Weir."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as master, socket.socket() as kept:
            port: int = master.getsockname()[1]
            try:
                kept.bind(("127.0.0.1", derived_port(port)))
            except OSError:
                continue
            kept.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            yield port
            return


def variables_of(launcher: str, rank: int, count: int, master_port: int) -> dict[str, str]:
    """What torchrun or srun gives a process of a job on one host."""
    if launcher == "torchrun":
        return {
            "RANK": str(rank),
            "LOCAL_RANK": str(rank),
            "WORLD_SIZE": str(count),
            "LOCAL_WORLD_SIZE": str(count),
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(master_port),
            "TORCHELASTIC_RUN_ID": "none",
            "TORCHELASTIC_RESTART_COUNT": "0",
            "TORCHELASTIC_USE_AGENT_STORE": "True",
        }
    return {
        "SLURM_PROCID": str(rank),
        "SLURM_LOCALID": str(rank),
        "SLURM_NTASKS": str(count),
        "SLURM_JOB_ID": str(master_port),
        "SLURM_STEP_ID": "0",
        "SLURM_STEP_NODELIST": "127.0.0.[1,7-9]",
        "WEIR_RENDEZVOUS": f"127.0.0.1:{derived_port(master_port)}",
    }


@dataclass(frozen=True)
class Ended:
    status: int | None  # 128 + N after signal N. None if mpirun ended it.
    stdout: str
    stderr: str


@dataclass
class Job:
    folder: Path
    count: int
    master_port: int
    started: list[subprocess.Popen[bytes]]  # One for each process, or mpirun alone.

    def read(self, rank: int, what: str) -> str:
        """What the process has written so far to "out" or "err"."""
        file = self.folder / f"{rank}.{what}"
        return file.read_text(errors="replace") if file.exists() else ""

    def wait_until(self, condition: Callable[[], object], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while True:
            over = all(each.poll() is not None for each in self.started)
            if condition():
                return
            assert not over, f"the job has ended:\n{self._errors()}"
            assert time.monotonic() < deadline, f"still waiting:\n{self._errors()}"
            time.sleep(0.005)

    def signal(self, rank: int, number: int) -> None:
        self.wait_until(lambda: self.read(rank, "pid"))
        os.kill(int(self.read(rank, "pid")), number)

    def wait(self, ranks: Iterable[int] | None = None, timeout: float = 120) -> list[Ended]:
        """Waits for those processes, by default all. No sanitizer may have spoken."""
        chosen = list(range(self.count) if ranks is None else ranks)
        self.wait_until(
            lambda: (
                all(self.read(rank, "status") for rank in chosen)
                or all(each.poll() is not None for each in self.started)
            ),
            timeout,
        )
        assert not re.search(r"Sanitizer:|: runtime error: ", self._errors()), self._errors()
        return [self._ended(rank) for rank in chosen]

    def succeed(self, timeout: float = 120) -> list[Ended]:
        """Every process, and mpirun, must exit with 0."""
        ended = self.wait(timeout=timeout)
        statuses = [each.wait(timeout) for each in self.started] + [each.status for each in ended]
        assert set(statuses) == {0}, f"exited with {statuses}:\n{self._errors()}"
        return ended

    def _ended(self, rank: int) -> Ended:
        status = self.read(rank, "status")
        return Ended(
            int(status) if status else None, self.read(rank, "out"), self.read(rank, "err")
        )

    def _errors(self) -> str:
        own = [f"process {rank}: {self.read(rank, 'err')}" for rank in range(self.count)]
        return "\n".join([*own, (self.folder / "log").read_text(errors="replace")])

    def _kill_the_rest(self) -> None:
        for rank in range(self.count):
            if (pid := self.read(rank, "pid")) and not self.read(rank, "status"):
                with contextlib.suppress(OSError):
                    if os.fsencode(self.folder) in Path(f"/proc/{int(pid)}/environ").read_bytes():
                        os.kill(int(pid), signal.SIGKILL)
        for each in self.started:
            if each.poll() is None:
                os.killpg(each.pid, signal.SIGKILL)
            each.wait()


def mpirun_command(launcher: str, count: int, folder: Path, keep_going: bool) -> list[str]:
    settings = (
        MPI_SETTINGS
        | (KEEP_GOING if keep_going else {})
        | dict.fromkeys(SCRATCH_SETTINGS, str(folder))
    )
    words = [*MPIRUN, "-n", str(count)]
    if launcher == "hosts":
        agent = folder / "agent"
        agent.write_text(AGENT)
        agent.chmod(0o700)
        settings |= ON_HOSTS | {"plm_rsh_agent": str(agent)}
        words = [*UNSHARE, "sh", "-c", TWO_HOSTS, "sh", *words, "--host", ",".join(HOSTS)]
    else:
        settings |= ON_LOOPBACK
    return words + [word for setting in settings.items() for word in ("--mca", *setting)]


@contextlib.contextmanager
def start(
    weir: Weir,
    launcher: str,
    count: int,
    words: Sequence[object] | Callable[[int], Sequence[object]],
    *,
    keep_going: bool = False,
) -> Iterator[Job]:
    """Starts `count` processes with `weir`'s variables; whatever is left is killed at the end.

    Except under mpirun, `words` may be a function of the rank. mpirun ends the others when one
    process fails, unless it is to `keep_going`.
    """
    assert launcher in LAUNCHERS
    environment = {k: v for k, v in os.environ.items() if not INHERITED.match(k)}
    # Under an LD_PRELOAD of a sanitizer, the launcher's own tools would fail.
    own = ["env", *(f"{name}={value}" for name, value in weir.variables.items())]
    with tempfile.TemporaryDirectory() as folder, held_ports() as port:
        job = Job(Path(folder), count, port, [])
        environment["TEST_JOB_FOLDER"] = folder

        def spawn(before: list[str], rank: int, variables: dict[str, str]) -> None:
            given = words(rank) if callable(words) else words
            with (job.folder / "log").open("ab") as log:
                job.started.append(
                    subprocess.Popen(
                        [*before, "sh", "-c", WRAPPER, "sh", folder, *own, *map(str, given)],
                        env=environment | variables,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        start_new_session=True,
                    )
                )

        try:
            if launcher in ("torchrun", "srun"):
                for rank in range(count):
                    spawn([], rank, variables_of(launcher, rank, count, port))
            else:
                assert not callable(words)
                meeting = {"WEIR_RENDEZVOUS": f"127.0.0.1:{derived_port(port)}"}
                spawn(mpirun_command(launcher, count, job.folder, keep_going), 0, meeting)
            yield job
        finally:
            job._kill_the_rest()


def run(weir: Weir, launcher: str, count: int, words: Sequence[object]) -> list[Ended]:
    """A job that must succeed."""
    with start(weir, launcher, count, words) as job:
        return job.succeed()
