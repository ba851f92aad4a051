"""Timing a peer's calls."""

import time


def seconds_per_call(function, wait, calls):
    """For one batch, which ends when WAIT returns."""
    start = time.perf_counter()
    for _ in range(calls):
        function()
    wait()
    return (time.perf_counter() - start) / calls
