"""Starting several ranks on this machine, with nothing open to the network."""

import os
import tempfile
from collections.abc import Sequence

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

# The store of `torchrun --standalone` listens on every interface, whatever address it is given.
# So the launcher keeps its own in a file, and rank 0 opens the ranks' on loopback.
_OPTIONS = ("--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-conf=store_type=file")


def run_ranks(count: int, arguments: Sequence[str]) -> int:
    """Run `soft-locomotion` with those arguments as `count` ranks; return the exit status."""
    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    command = [*_OPTIONS, f"--nproc-per-node={count}", "-m", "soft_locomotion", *arguments]
    try:
        with tempfile.TemporaryDirectory() as folder:
            options = torchrun.parse_args([f"--rdzv-endpoint={folder}/store", *command])  # type: ignore[no-untyped-call]
            torchrun.run(options)  # type: ignore[no-untyped-call]
    except SignalException:
        raise KeyboardInterrupt from None
    except ChildFailedError as error:  # the ranks have said why
        return max(1, *(failure.exitcode for failure in error.failures.values()))
    return 0
