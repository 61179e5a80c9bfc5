"""Every kind of fault, with how often it is drawn.

A fault is a function of the testbed, the `FaultLog` and a random generator. It breaks something, leaves it broken for a
while, and mends what a person would have to mend. It raises `NoTargetError` if it found nothing to break.
"""

from tests.chaos.faults import forge, machines, people, processes

_ON_ANY_FLEET = {
    processes.kill_supervisor: 3,
    processes.freeze_supervisor: 3,
    processes.overlap_cron_passes: 1,
    processes.kill_worker: 4,
    processes.freeze_worker: 5,
    processes.kill_agent: 2,
    processes.freeze_agent: 3,
    processes.stop_gracefully: 1,
    processes.stop_immediately: 1,
    machines.break_config: 2,
    machines.fill_disk: 2,
    machines.cut_power: 2,
    machines.cut_off_from_forge: 1,
    machines.hide_remote: 4,
    forge.server_error: 4,
    forge.rate_limit: 1,
    forge.error_after_acting: 4,
    forge.lose_reply: 5,
    forge.delay_reply: 3,
    forge.delay_request: 2,
    forge.kill_supervisor_before_reply: 2,
    forge.revoke_token: 1,
    people.push_to_base: 4,
    people.push_conflict: 2,
    people.push_to_published_branch: 2,
    people.take_branch: 2,
    people.request_changes: 4,
    people.fail_check: 3,
    people.pass_check: 1,
    people.request_round: 2,
    people.end_pull_request: 1,
}
_ON_A_CLUSTER = {machines.partition_node: 2, machines.kill_node: 1, machines.freeze_node: 1, machines.crash_database: 1}


def weights(bed):
    return _ON_ANY_FLEET | (_ON_A_CLUSTER if bed.database else {})
