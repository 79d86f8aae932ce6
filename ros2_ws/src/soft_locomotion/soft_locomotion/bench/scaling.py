"""What a robot costs in the native engine as the batch grows."""

from soft_locomotion.bench.measuring import Measurement, Options, table, time_in_turns
from soft_locomotion.bench.motions import TIME_STEP, native_workload, sway

_ROBOTS = (400, 1000, 4000, 10_000, 40_000)
_SECONDS = 0.5  # one whole sway, so that a run goes on where the last one ended


def measure(options: Options) -> Measurement:
    """Time a robot-step at each size of batch, on one core."""
    workloads = {robots: native_workload(sway(_SECONDS), robots) for robots in _ROBOTS}
    costs = time_in_turns(workloads, options.repeats, "Scaling")
    least = min(costs.values())
    rows = [
        {"robots": robots, "us_per_robot_step": 1e6 * TIME_STEP * cost, "times_least": cost / least}
        for robots, cost in costs.items()
    ]
    header = ["robots", "us a robot-step", "times the least"]
    return Measurement(
        {"rows": rows, "spread": max(costs.values()) / least},
        "The engine by size of batch, on one core\n"
        + table(header, [list(row.values()) for row in rows]),
    )
