"""The processes, called ranks, that share one training run. A run usually has just one.

On Ctrl-C or SIGTERM to any rank, all finish the iteration and rank 0 saves. If another rank dies,
or is silent for ten minutes, rank 0 saves at once. If rank 0 dies, the last checkpoint stands.
"""

import contextlib
import os
import re
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.nn.utils import parameters_to_vector

from soft_locomotion.errors import SoftLocomotionError

_TIMEOUT = timedelta(minutes=10)  # for a rank that is silent; one that has died shows at once
_LOOPBACK = ("127.0.0.1", "localhost")
# The store of `torchrun --standalone` listens on every interface, whatever address it is given.
# So the launcher keeps its own in a file, and rank 0 opens the ranks' store on loopback.
_TORCHRUN = ("--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-conf=store_type=file")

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
    """Return the rank and the size that `torchrun` has given this process."""
    rank, size = os.environ.get("RANK", "0"), os.environ.get("WORLD_SIZE", "1")
    if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
        raise SoftLocomotionError("RANK and WORLD_SIZE are not as torchrun sets them; unset both")
    return ProcessGroup(int(rank), int(size))


@contextlib.contextmanager
def joined_group() -> Iterator[ProcessGroup]:
    """Connect to the run's other processes, if there are any."""
    ranks = group_from_environment()
    if ranks.size == 1:
        yield ranks
        return
    try:
        # Gloo serves GPUs too: the networks are small, and several ranks may share one card.
        distributed.init_process_group(
            "gloo",
            store=_local_store(ranks),
            rank=ranks.rank,
            world_size=ranks.size,
            timeout=_TIMEOUT,
        )
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        reason = str(error).splitlines()[0]
        raise SoftLocomotionError(f"cannot join the other ranks: {reason}") from None
    try:
        yield ranks
    finally:
        distributed.destroy_process_group()


def start_ranks(count: int, arguments: Sequence[str]) -> int:
    """Run `soft-locomotion` as `count` ranks, on loopback only; return the exit status."""
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    command = [*_TORCHRUN, f"--nproc-per-node={count}", "-m", "soft_locomotion", *arguments]
    try:
        with tempfile.TemporaryDirectory() as folder:
            torchrun.run(torchrun.parse_args([f"--rdzv-endpoint={folder}/store", *command]))  # type: ignore[no-untyped-call]
    except SignalException:
        raise KeyboardInterrupt from None
    except ChildFailedError as error:  # the ranks have said why
        return max(1, *(failure.exitcode for failure in error.failures.values()))
    return 0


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
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        if ranks.is_leader:
            print(
                "torchrun has opened a port to the whole network. On one machine, "
                f"'soft-locomotion train --ranks {ranks.size}' does the same work without it."
            )
        return None
    address = (_LOOPBACK[0], int(os.environ["MASTER_PORT"]))
    listener = socket.create_server(address).detach() if ranks.is_leader else None
    return distributed.TCPStore(  # type: ignore[attr-defined]
        *address, ranks.size, ranks.is_leader, _TIMEOUT, master_listen_fd=listener
    )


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
