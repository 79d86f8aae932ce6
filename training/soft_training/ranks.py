"""The processes, called ranks, that share one training run. Rank 0 or torchrun starts them.

On Ctrl-C or SIGTERM to any rank, all finish the iteration and rank 0 saves. If another rank dies,
or is silent for ten minutes, rank 0 saves at once. If rank 0 dies, the last checkpoint stands.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import IO, Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.nn.utils import parameters_to_vector

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.interrupts import StopFlag

_TIMEOUT = timedelta(minutes=10)  # for a rank that is silent; one that has died shows at once
_LOOPBACK = ("127.0.0.1", "localhost")
_LEADERS_PAUSE = timedelta(days=30)  # as after Ctrl-Z, which reaches only the leader
_ROBOTS_A_RANK = 1000  # with fewer, the fixed cost of each step and exchange outweighs the gain
_JOINED = "joined"  # a key of the store, which counts the ranks that have reached it
_POLL, _EXIT = 0.05, 30.0  # s

Value = TypeVar("Value")


class RankLostError(SoftLocomotionError):
    """Another process of the run has ended or cannot be reached."""


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place in a run. All ranks must make the same exchanges in the same order."""

    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Whether this rank keeps the clock and the run's folder."""
        return self.rank == 0

    def share(self, total: int) -> int:
        """Return this rank's part of `total` things."""
        return len(range(self.rank, total, self.size))

    def sum(self, values: Tensor) -> Tensor:
        """Return the sum of all ranks' `values`, on their device."""
        if self.size == 1:
            return values
        total = values.to("cpu", copy=True)
        with _exchange():
            distributed.all_reduce(total)
        return total.to(values.device)

    def mean(self, values: Tensor) -> Tensor:
        """Return the mean of all ranks' `values`."""
        return self.sum(values) / self.size

    def moments(self, values: Tensor) -> tuple[float, Tensor, Tensor]:
        """Return the count, the mean and the mean square of all ranks' (n, size) samples."""
        mean = values.mean(dim=0)
        variance = (values - mean).square_().mean(dim=0).double()
        mean = mean.double()
        sums = [len(values) * each for each in (torch.ones_like(mean), mean, variance + mean**2)]
        count, total, squares = self.sum(torch.stack(sums))
        return float(count[0]), total / count, squares / count

    def average_(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks, in one exchange."""
        if self.size > 1:
            _scatter(self.mean(parameters_to_vector(tensors)), tensors)

    def broadcast_(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by the leader's, in one exchange."""
        if self.size > 1:
            joined = parameters_to_vector(tensors).cpu()
            with _exchange():
                distributed.broadcast(joined, 0)
            _scatter(joined.to(tensors[0].device), tensors)

    def run_on_leader(self, decide: Callable[[], Value]) -> Value:
        """Call `decide` on the leader alone, and give every rank its result or its refusal."""
        if self.size == 1:
            return decide()
        answer: list[Value | SoftLocomotionError | None] = [None]
        if self.is_leader:
            try:
                answer[0] = decide()
            except SoftLocomotionError as error:
                answer[0] = error
        with _exchange():
            distributed.broadcast_object_list(answer, 0)
        assert answer[0] is not None
        if isinstance(answer[0], SoftLocomotionError):
            raise answer[0]
        return answer[0]


SINGLE_PROCESS = ProcessGroup()


def group_from_environment() -> ProcessGroup:
    """Return the rank and the size that this process was started with."""
    rank, size = os.environ.get("RANK", "0"), os.environ.get("WORLD_SIZE", "1")
    if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
        raise SoftLocomotionError("RANK and WORLD_SIZE are not as torchrun sets them; unset both")
    return ProcessGroup(int(rank), int(size))


def usual_size(robots: int, device: torch.device) -> int:
    """Return a rank for each core, as far as the robots go round. Threads gain far less."""
    most = torch.get_num_threads() if device.type == "cpu" else 1
    return max(1, min(most, robots // _ROBOTS_A_RANK))


@contextlib.contextmanager
def sharing_threads(size: int) -> Iterator[None]:
    """Leave this process its share of the threads, as one of `size` ranks."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // size))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextlib.contextmanager
def joined_group() -> Iterator[ProcessGroup]:
    """Connect to the other processes of a run that rank 0 or `torchrun` has started."""
    ranks = group_from_environment()
    with _joining():
        store = _local_store(ranks)
    patient = store is not None and not ranks.is_leader
    with _connected(ranks, store, _LEADERS_PAUSE if patient else _TIMEOUT):
        yield ranks


@contextlib.contextmanager
def started_ranks(leader: ProcessGroup, arguments: Sequence[str], stop: StopFlag) -> Iterator[None]:
    """Run `soft-locomotion` with `arguments` as each other rank, on loopback; end them afterwards.

    What they print is shown only if one is lost, since otherwise rank 0 has said the same.
    """
    with _joining():
        store = _loopback_store(leader, 0)
    others: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            others.extend(
                _start(ProcessGroup(rank, leader.size), store.port, arguments, output)
                for rank in range(1, leader.size)
            )
            while store.add(_JOINED, 0) < leader.size:
                if stop.is_set():
                    raise KeyboardInterrupt
                if any(other.poll() is not None for other in others):
                    raise RankLostError("another rank could not start; --ranks 1 needs none")
                time.sleep(_POLL)
            with _connected(leader, store, _TIMEOUT):
                yield
        except RankLostError:
            deadline = time.monotonic() + _EXIT
            while all(other.poll() is None for other in others) and time.monotonic() < deadline:
                time.sleep(_POLL)  # a rank leaves the group before it says why
            output.seek(0)
            print(output.read(), end="", file=sys.stderr)
            if any(other.poll() == -signal.SIGKILL for other in others):
                print("A rank was killed. If memory ran out, pass --ranks 1.", file=sys.stderr)
            raise
        finally:
            for other in others:  # they write no file, so nothing is lost
                other.kill()
                other.wait()


def _start(
    place: ProcessGroup, port: int, arguments: Sequence[str], output: IO[str]
) -> "subprocess.Popen[bytes]":
    variables = {
        "RANK": place.rank,
        "LOCAL_RANK": place.rank,
        "WORLD_SIZE": place.size,
        "MASTER_ADDR": _LOOPBACK[0],
        "MASTER_PORT": port,
        "TORCHELASTIC_USE_AGENT_STORE": False,
        **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), torch.get_num_threads()),
    }
    # With `-m`, a file in the working folder could hide a module that rank 0 has.
    program = f"import sys; sys.path[:] = {sys.path!r}; import soft_locomotion.__main__"
    return subprocess.Popen(
        [sys.executable, "-c", program, *arguments],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )


def choose_device(name: str) -> torch.device:
    """Return this rank's device. With plain `cuda`, the ranks take the machine's GPUs in turn."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]+))?", name.lower())
    if match is None:
        raise SoftLocomotionError(f"unknown device '{name}'; choose cpu, cuda or cuda:N")
    if match[0] == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "it finds no GPU" if torch.backends.cuda.is_built() else "it is built without CUDA"  # type: ignore[no-untyped-call]
        raise SoftLocomotionError(f"torch {torch.__version__} cannot use {name}: {cause}")
    cards = torch.cuda.device_count()
    index = int(match[1]) if match[1] else int(os.environ.get("LOCAL_RANK", "0")) % cards
    if index >= cards:
        raise SoftLocomotionError(f"there is no {name}; the last GPU is cuda:{cards - 1}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _local_store(ranks: ProcessGroup) -> Any:
    """Keep a run on one machine off the network. Torch's own store listens on every interface."""
    all_here = os.environ.get("LOCAL_WORLD_SIZE") == str(ranks.size)
    if not all_here and os.environ.get("MASTER_ADDR") not in _LOOPBACK:
        return None
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        _keep_gloo_on_loopback()
        if ranks.is_leader:
            print(
                "torchrun has opened a port to the whole network. On one machine, "
                f"'soft-locomotion train --ranks {ranks.size}' does the same work without it."
            )
        return None
    return _loopback_store(ranks, int(os.environ["MASTER_PORT"]))


def _loopback_store(ranks: ProcessGroup, port: int) -> Any:
    """Open the ranks' store, or reach the leader's. With port 0, it takes a free one."""
    _keep_gloo_on_loopback()
    listener = None
    if ranks.is_leader:
        server = socket.create_server((_LOOPBACK[0], port))
        port, listener = server.getsockname()[1], server.detach()
    store = distributed.TCPStore(  # type: ignore[attr-defined]
        _LOOPBACK[0],
        port,
        ranks.size,
        ranks.is_leader,
        _TIMEOUT,
        wait_for_workers=False,
        master_listen_fd=listener,
        use_libuv=False,  # which takes no socket of ours in older versions of torch
    )
    store.add(_JOINED, 1)
    return store


def _keep_gloo_on_loopback() -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)


@contextlib.contextmanager
def _connected(ranks: ProcessGroup, store: Any, timeout: timedelta) -> Iterator[None]:
    with _joining():
        # Gloo serves GPUs too: the networks are small, and several ranks may share one card.
        distributed.init_process_group(
            "gloo", store=store, rank=ranks.rank, world_size=ranks.size, timeout=timeout
        )
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextlib.contextmanager
def _joining() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        reason = str(error).splitlines()[0]
        raise SoftLocomotionError(f"cannot join the other ranks: {reason}") from None


@contextlib.contextmanager
def _exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankLostError("another rank has ended, or cannot be reached") from error


def _scatter(joined: Tensor, tensors: list[Tensor]) -> None:
    parts = torch.split(joined, [tensor.numel() for tensor in tensors])
    for tensor, part in zip(tensors, parts, strict=True):
        tensor.copy_(part.view_as(tensor))
