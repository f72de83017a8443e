"""The balancer's decision. The judges here are written from the rules, and share no code with it."""

import itertools
import random
from collections import Counter

import pytest
from support.random_queue import QOS, random_queue

from plugins.module_utils._features.protected_gpus.programs.constraints import meets
from plugins.module_utils._features.protected_gpus.programs.decide import decide
from plugins.module_utils._features.protected_gpus.programs.memory import Memory, recall, remember
from plugins.module_utils._features.protected_gpus.programs.model import (
    RUNNING,
    VICTIM,
    Node,
    Pending,
    Place,
    Policy,
    Running,
    Snapshot,
    Wait,
)
from plugins.module_utils._features.protected_gpus.programs.shared_gres import devices_of, part_asked
from plugins.module_utils._features.protected_gpus.programs.victims import Victims
from plugins.module_utils._model.notation import parts_in_use

SEEDS = range(1500)
ALL = Place(frozenset({"all"}))


def cases(wide=True):
    for seed in SEEDS:
        rng = random.Random(seed)
        snapshot, policy = random_queue(rng, rng.randint(1, 4), rng.randint(2, 6), rng.randint(1, 7), wide)
        yield seed, snapshot, policy, decide(snapshot, policy)


def updated(snapshot, decision):
    new = {update.job: update.priority for update in decision.updates}
    running, pending = (
        [job._replace(priority=new.get(job.id, job.priority)) for job in jobs] for jobs in snapshot[1:3]
    )
    return snapshot._replace(running=running, pending=pending)


def is_protected(job, snapshot, allowance):
    own = [other for other in snapshot.running if other.user == job.user]
    before = [one for one in own if one.qos != QOS or (one.start, one.number) <= (job.start, job.number)]
    return job.qos != QOS or not job.gpus or sum(one.gpus for one in before) <= allowance


def suits(job, node):
    feature = not job.place.constraint or node.features & set(job.place.constraint.split("|"))
    return node.usable and job.place.partitions & node.partitions and feature


def can_all_start(jobs, snapshot, gone):
    """By trying every placement."""
    for choice in itertools.product(
        *(itertools.combinations([node for node in snapshot.nodes if suits(job, node)], job.nodes) for job in jobs)
    ):
        free = {node.name: Counter(node.free) for node in snapshot.nodes}
        for job in gone:
            for name, held in job.held.items():
                free[name].update(held)
        for job, nodes in zip(jobs, choice):
            for node in nodes:
                free[node.name].subtract(job.need)
        if all(count >= 0 for counts in free.values() for count in counts.values()):
            return True
    return False


def test_no_protected_job_is_a_victim_and_only_victims_can_be_preempted():
    victims = 0
    for seed, snapshot, policy, decision in cases():
        after = updated(snapshot, decision)
        best = max(job.priority for job in after.pending)
        for job in after.running:
            if job.id in decision.victims:
                victims += 1
                allowance = policy.users.get(job.user, policy.default)
                allowance = decision.shares[job.user].allowance if allowance == "equal" else allowance
                assert (job.priority, is_protected(job, snapshot, allowance)) == (VICTIM, False), seed
            elif job.qos == QOS:
                assert job.priority == RUNNING > best, seed
    assert victims > 300


def test_a_victim_is_lifted_exactly_when_the_end_of_other_jobs_protects_it():
    outcomes = Counter()
    for seed, snapshot, policy, decision in cases():
        if policy.default == "equal":
            continue
        rng, victims = random.Random(seed), Victims(decision, snapshot, policy)
        while snapshot.running:
            before, is_watched = dict(victims.remaining), victims.may_be_promoted
            snapshot = snapshot._replace(running=[job for job in snapshot.running if rng.random() < 0.7])
            still_running = [job for job in before.values() if job in snapshot.running]
            protected = {
                job.id
                for job in still_running
                if is_protected(job, snapshot, policy.users.get(job.user, policy.default))
            }
            updates = victims.promote({job.id for job in snapshot.running})
            assert {update.job: update.priority for update in updates} == dict.fromkeys(protected, RUNNING), seed
            assert victims.remaining.keys() == {job.id for job in still_running} - protected, seed
            assert is_watched or not protected, seed
            outcomes.update(lifted=len(protected), left_exposed=len(victims.remaining))
    assert min(outcomes.values()) > 50, outcomes


def test_victims_make_room_for_jobs_within_the_allowance_and_for_no_others():
    for seed, snapshot, _, decision in cases():
        after = updated(snapshot, decision)
        served = [job for job in after.pending if job.id in decision.served]
        assert all(job.priority > VICTIM and not job.deferred and not job.blocked for job in served), seed
        assert can_all_start(served, snapshot, [victim for victim, _ in decision.victims.values()]), seed
        for user, share in decision.shares.items():
            high = sum(job.gpus for job in after.pending if job.user == user and job.priority > VICTIM)
            assert not high or high + sum(job.gpus for job in snapshot.running if job.user == user) <= share.allowance


def test_no_chosen_victim_could_be_spared():
    for seed, snapshot, _, decision in cases():
        served = [job for job in snapshot.pending if job.id in decision.served]
        victims = [victim for victim, _ in decision.victims.values()]
        for spared in victims:
            assert not can_all_start(served, snapshot, [job for job in victims if job is not spared]), seed


def test_a_job_within_the_allowance_is_served_if_unprotected_jobs_can_make_room():
    for seed, snapshot, policy, _ in cases():
        for job in snapshot.pending[:2]:
            alone = decide(snapshot._replace(pending=[job]), policy)
            share = alone.shares[job.user]
            exposed = [one for theirs in alone.shares.values() for one in theirs.unprotected]
            may = job.priority and not job.deferred and not job.blocked and share.held + job.gpus <= share.allowance
            assert (job.id in alone.served) == bool(may and can_all_start([job], snapshot, exposed)), seed


def test_an_unchanged_queue_gives_no_updates():
    for seed, snapshot, policy, decision in cases():
        assert decide(updated(snapshot, decision), policy).updates == [], seed


def full(*jobs):
    """One node for each four GPUs. Each job is its user and GPUs, the longest-running first."""
    running, used = [], 0
    for number, (user, gpus) in enumerate(jobs, start=1):
        running.append(Running(str(number), user, QOS, RUNNING, number, {f"n{used // 4}": {"gpu": gpus}}, number))
        used += gpus
    nodes = [Node(f"n{index}", {"gpu": 4}, {"gpu": 0}, ALL.partitions) for index in range(used // 4)]
    return Snapshot(nodes, running, [])


def victims(snapshot, *sizes, allowance=2):
    pending = [Pending(f"p{n}", f"new{n}", QOS, 5, size, {"gpu": size}, ALL) for n, size in enumerate(sizes)]
    return sorted(decide(snapshot._replace(pending=pending), Policy(QOS, allowance, {})).victims)


def test_the_victim_is_the_latest_job_of_the_user_with_the_most_unprotected():
    snapshot = full(*[("alice", 1)] * 5, *[("bob", 1)] * 3)
    assert [victims(snapshot, *[1] * count) for count in (1, 2, 3, 5)] == [
        ["5"],
        ["4", "5"],
        ["4", "5", "8"],
        ["3", "4", "5", "8"],
    ]


def test_a_job_that_straddles_the_allowance_is_unprotected():
    assert victims(full(("alice", 1), ("alice", 3)), 2) == ["2"]
    assert victims(full(("alice", 1), ("alice", 3)), 2, allowance=4) == []


def test_a_job_in_its_grace_time_is_room_already():
    snapshot = full(*[("alice", 1)] * 4)
    snapshot.running[2] = snapshot.running[2]._replace(leaving=True, priority=VICTIM)
    assert victims(snapshot, 1) == []


def test_equal_shares_leave_out_users_with_a_number_of_their_own():
    shares = decide(full(("alice", 4), ("bob", 4), ("carol", 4)), Policy(QOS, "equal", {"carol": 5, "idle": 9})).shares
    assert {user: share.allowance for user, share in shares.items()} == {"alice": 3, "bob": 3, "carol": 5}


def test_a_job_is_postponed_only_beyond_the_allowance_and_without_room():
    postponed = 0
    for seed, snapshot, _, decision in cases():
        priorities = {job.id: job.priority for job in updated(snapshot, decision).pending}
        for job in decision.postponements.postpone:
            postponed += 1
            assert 0 < priorities[job.id] < VICTIM, seed
            assert not job.deferred, seed
            assert decision.served or not can_all_start([job], snapshot, []), seed
    assert postponed > 300


def test_a_postponement_is_renewed_in_time_and_ends_with_room_or_when_switched_off():
    snapshot, policy = full(*[("alice", 1)] * 4), Policy(QOS, 2, {})
    job = Pending("9", "alice", QOS, 996, 1, {"gpu": 1}, ALL, postponed_until=1200)
    snapshot = snapshot._replace(pending=[job], now=700)
    assert decide(snapshot, policy).postponements[:2] == ([], [])
    assert decide(snapshot._replace(now=1100), policy).postponements == ([job], [], 1500)
    assert decide(snapshot, policy._replace(postpone=False)).postponements[:2] == ([], [job])
    with_room = snapshot._replace(running=snapshot.running[:3], nodes=[snapshot.nodes[0]._replace(free={"gpu": 1})])
    assert decide(with_room, policy).postponements[:2] == ([], [job])


def test_with_every_job_overdue_the_served_still_fit_beside_the_kept_nodes():
    kept = 0
    for seed, snapshot, policy, _ in cases():
        waits = {job.id: Wait(since, passed=True) for since, job in enumerate(snapshot.pending)}
        decision = decide(snapshot._replace(waits=waits, now=100), policy)
        kept += len(decision.kept)
        served = [job for job in snapshot.pending if job.id in decision.served]
        open_nodes = [node._replace(usable=node.usable and node.name not in decision.kept) for node in snapshot.nodes]
        gone = [victim for victim, _ in decision.victims.values()]
        assert can_all_start(served, snapshot._replace(nodes=open_nodes), gone), seed
        assert not any(is_protected(job, snapshot, decision.shares[job.user].allowance) for job in gone), seed
    assert kept > 100


def test_nodes_are_kept_only_for_a_job_that_has_waited_and_been_passed():
    snapshot = full(("bob", 2), ("carol", 2), ("dave", 2), ("erin", 2))  # they started at the times 1 to 4
    snapshot = snapshot._replace(pending=[Pending("9", "alice", QOS, 5, 4, {"gpu": 4}, ALL)])

    def kept(wait, now):
        policy = Policy(QOS, 4, {})
        waits = decide(snapshot._replace(waits={"9": wait}, now=now), policy).waits
        return decide(snapshot._replace(waits=waits, now=now), policy).kept

    assert [kept(Wait(4), 100), kept(Wait(3), 32), kept(Wait(3), 33)] == [set(), set(), {"n1"}]
    assert kept(Wait(3, True, ("n0",)), 33) == {"n0"}


def test_a_shared_gpu_is_freed_only_if_all_jobs_on_it_are_unprotected():
    devices = {"shard:@0": "", "shard:@1": ""}
    node = Node("n", {"gpu": 2, **dict.fromkeys(devices, 4)}, {"gpu": 0}, ALL.partitions, devices=devices)

    def on(*places):
        running = [
            Running(
                str(n), user, QOS, RUNNING, n, {"n": {f"shard:@{gpu}": 2}}, devices=frozenset({("n", f"shard:@{gpu}")})
            )
            for n, (user, gpu) in enumerate(places, start=1)
        ]
        return Snapshot([node], running, [])

    assert victims(on(("alice", 0), ("alice", 0), ("alice", 1), ("alice", 1)), 1, allowance=1) == ["3", "4"]
    assert victims(on(("alice", 0), ("alice", 0), ("alice", 1), ("bob", 1)), 1, allowance=1) == []


def test_how_slurm_writes_shared_gres():
    assert list(parts_in_use("gpu:a:0(IDX:N/A),shard:(null):2(IDX:1-2)")) == [("", 1, 2), ("", 2, 2)]
    assert list(parts_in_use("gpu:a:1(IDX:0),mps:a:30(0/100,30/100)")) == [("a", 1, 30)]
    asked = ["gres:shard:2", "N/A,gres/shard", "gres/shard:a100:3", "gres/mps=30", "gres/shard:0", "gres/sharding:1"]
    assert list(map(part_asked, asked)) == [("shard:", 2), ("shard:", 1), ("shard:a100@", 3), ("mps:", 30), None, None]
    assert list(devices_of("gpu:a:1(S:0),gpu:b:1,shard:a:4(S:0),shard:b:8")) == [
        ("shard:a@0", "gpu:a", 4),
        ("shard:b@1", "gpu:b", 8),
    ]


def test_the_memory_is_read_back_and_a_damaged_one_is_empty(tmp_path):
    lock, memory = str(tmp_path / "lock"), Memory(frozenset({("7", 900)}), {"8_1": Wait(5, True, ("gpu1",))})
    remember(lock, memory)
    assert recall(lock) == memory
    (tmp_path / "balancer.json").write_text('{"format": 1, "waits": []}')
    assert recall(lock) == Memory()


@pytest.mark.parametrize(
    ("constraint", "met"),
    [
        ("a&b", True),
        ("a&c", False),
        ("c|a", True),
        ("a|c&d", False),
        ("a|(c&d)", True),
        ("[c|b]", True),
        ("a,c", False),
    ],
)
def test_constraints(constraint, met):
    assert meets({"a", "b"}, constraint) is met
