"""The processes that share one training run under `torchrun`. A process alone is a team of one."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from soft_locomotion.errors import SoftLocomotionError

_PATIENCE = timedelta(minutes=10)  # with a rank that has gone silent; one that died shows at once
_LOOPBACK = ("127.0.0.1", "localhost")

Value = TypeVar("Value")


class RankLostError(SoftLocomotionError):
    """Another process of the run has ended or cannot be reached."""


@dataclass(frozen=True)
class Team:
    """This process's place in a run. All ranks must make the same exchanges in the same order."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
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
        values = values.double()
        sums = [torch.full_like(values[0], len(values)), values.sum(0), values.square().sum(0)]
        count, total, squares = self.sum(torch.stack(sums))
        return float(count[0]), total / count, squares / count

    def average_(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks, in one exchange."""
        if self.size > 1:
            _scatter(self.mean(_joined(tensors)), tensors)

    def follow_(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by the leader's, in one exchange."""
        if self.size > 1:
            joined = _joined(tensors).cpu()
            with _exchange():
                distributed.broadcast(joined, 0)
            _scatter(joined.to(tensors[0].device), tensors)

    def decided_by_leader(self, decide: Callable[[], Value]) -> Value:
        """Call `decide` on the leader alone, and give every rank its result or its refusal."""
        if self.size == 1:
            return decide()
        answer: list[Value | SoftLocomotionError | None] = [None]
        if self.leads:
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


ALONE = Team()


def team_of_environment() -> Team:
    """Return the place that `torchrun` has given this process."""
    try:
        team = Team(int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1")))
    except ValueError:
        team = Team(0, 0)
    if not 0 <= team.rank < team.size:
        raise SoftLocomotionError("RANK and WORLD_SIZE are not as torchrun sets them; unset both")
    return team


@contextlib.contextmanager
def joined_team() -> Iterator[Team]:
    """Meet the run's other processes, if there are any."""
    team = team_of_environment()
    if team.size == 1:
        yield team
        return
    try:
        # Gloo serves GPUs too: the networks are small, and several ranks may share one card.
        distributed.init_process_group(
            "gloo",
            store=_local_store(team),
            rank=team.rank,
            world_size=team.size,
            timeout=_PATIENCE,
        )
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        reason = str(error).splitlines()[0]
        raise SoftLocomotionError(f"cannot join the other ranks: {reason}") from None
    try:
        yield team
    finally:
        distributed.destroy_process_group()


def _local_store(team: Team) -> Any:
    """Keep a run on one machine off the network. Torch's own store listens on every interface."""
    all_here = os.environ.get("LOCAL_WORLD_SIZE") == str(team.size)
    if not all_here and os.environ.get("MASTER_ADDR") not in _LOOPBACK:
        return None
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        if team.leads:
            print(
                "torchrun has opened a port to the whole network. On one machine, "
                f"'soft-locomotion train --ranks {team.size}' does the same work without it."
            )
        return None
    address = (_LOOPBACK[0], int(os.environ["MASTER_PORT"]))
    listener = socket.create_server(address).detach() if team.leads else None
    return distributed.TCPStore(  # type: ignore[attr-defined]
        *address, team.size, team.leads, _PATIENCE, master_listen_fd=listener
    )


@contextlib.contextmanager
def _exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankLostError("another rank has ended, or cannot be reached") from error


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _scatter(joined: Tensor, tensors: list[Tensor]) -> None:
    parts = torch.split(joined, [tensor.numel() for tensor in tensors])
    for tensor, part in zip(tensors, parts, strict=True):
        tensor.copy_(part.view_as(tensor))
