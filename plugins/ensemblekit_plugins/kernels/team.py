"""Threads that share short jobs from inside a kernel, where a pool would be too slow to wake.

The leader posts a job of a few tasks. Every member claims tasks, its own first so that their data
stays in its cache, and the leader does whatever nobody has claimed. So helpers may come late,
leave, or lose their core between tasks without holding anything up.
"""

from collections.abc import Callable

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels.buffers import aligned_zeros
from ensemblekit_plugins.kernels.compiling import subroutine
from ensemblekit_plugins.kernels.primitives import (
    at,
    atomic_add,
    atomic_load,
    atomic_max,
    atomic_swap,
    call_address,
    yield_address,
)

# The board's counters each have a cache line of their own. Its end says which helpers are present.
_LINE = 8
_SIZE, _YIELD, _NOTICE, _DONE, _CLAIMS = 0, 1, _LINE, 2 * _LINE, 3 * _LINE

# A notice is a job's serial number and its task count in one word, so both are read at once.
_TASK_BITS = 20
_TASK_MASK = 2**_TASK_BITS - 1
DISMISSED = 0

_EAGER_SPINS = 20_000
_IDLE_SPINS = _EAGER_SPINS + 3000


class Team:
    """The shared board, and the helper threads that watch it."""

    def __init__(self, size: int, max_tasks: int) -> None:
        self.board = aligned_zeros((_CLAIMS + (max_tasks + 1) * _LINE + size,), np.int64)
        self.board[_SIZE], self.board[_YIELD] = size, yield_address()
        self._helpers = range(1, size)

    def summon(self, assist: Callable[[int], object], context: ek.Context) -> None:
        """Start `assist(member)` for each helper that has left. It must end with `await_notice`."""
        for member in self._helpers:
            if not self.board[-member]:
                self.board[-member] = True
                context.start_thread(assist, member)


@subroutine
def post(board: ek.Array, n_tasks: int) -> int:
    """Open a job and return its notice. A job of no tasks sends the helpers home."""
    notice: int = ((board[_NOTICE] >> _TASK_BITS) + 1 << _TASK_BITS) + n_tasks
    board[_DONE] = 0
    atomic_swap(at(board, _NOTICE), notice)
    return notice


@subroutine
def task_count(notice: int) -> int:
    return int(notice & _TASK_MASK)


@subroutine
def claim(board: ek.Array, notice: int, member: int, attempt: int) -> int:
    """The task that is a member's `attempt`th choice, or -1 if it has been taken."""
    n_tasks = task_count(notice)
    first = (member * n_tasks + board[_SIZE] - 1) // board[_SIZE]
    n_own = ((member + 1) * n_tasks + board[_SIZE] - 1) // board[_SIZE] - first
    # Others' tasks are taken from the end, which their owners reach last.
    task = (first + attempt if attempt < n_own else first + n_own - 1 - attempt) % n_tasks
    holder = at(board, _CLAIMS + task * _LINE)
    is_mine = atomic_load(holder) < notice and atomic_max(holder, notice) < notice
    return int(task) if is_mine else -1


@subroutine
def report(board: ek.Array, n_done: int) -> None:
    atomic_add(at(board, _DONE), n_done)


@subroutine
def _pause(board: ek.Array, spins: int) -> None:
    if spins > _EAGER_SPINS:
        call_address(board[_YIELD])


@subroutine
def await_tasks(board: ek.Array, notice: int) -> None:
    spins = 0
    while atomic_load(at(board, _DONE)) < task_count(notice):
        spins += 1
        _pause(board, spins)


@subroutine
def first_notice(board: ek.Array) -> int:
    """What a helper that has just arrived counts as seen: an old dismissal, but no open job."""
    notice: int = atomic_load(at(board, _NOTICE))
    return notice if task_count(notice) == 0 else 0


@subroutine
def await_notice(board: ek.Array, seen: int, member: int) -> int:
    """The next notice. `DISMISSED` once the leader says so or has been quiet for a while."""
    for spins in range(_IDLE_SPINS):
        notice: int = atomic_load(at(board, _NOTICE))
        if notice != seen:
            if task_count(notice):
                return notice
            break
        _pause(board, spins)
    atomic_swap(at(board, len(board) - member), 0)
    return DISMISSED
