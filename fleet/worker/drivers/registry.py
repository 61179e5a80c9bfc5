"""The driver for each kind of run."""

from fleet.model.runs import Assignment, RunKind
from fleet.worker.drivers.base import Driver
from fleet.worker.drivers.base_check import BaseCheckDriver
from fleet.worker.drivers.hand_in import HandInDriver
from fleet.worker.drivers.review import ReviewDriver
from fleet.worker.drivers.router import RouterDriver
from fleet.worker.drivers.suite import SuiteDriver
from fleet.worker.drivers.task import TaskDriver

DRIVERS: dict[RunKind, type[Driver]] = {
    RunKind.TASK: TaskDriver,
    RunKind.FOLLOW_UP: TaskDriver,
    RunKind.ROUTER: RouterDriver,
    RunKind.REVIEW: ReviewDriver,
    RunKind.SUITE: SuiteDriver,
}


def driver_for(assignment: Assignment) -> type[Driver]:
    if assignment.has_agent:
        return DRIVERS[assignment.kind]
    return HandInDriver if assignment.task else BaseCheckDriver
