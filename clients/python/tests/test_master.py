import sys

import pytest
from conftest import until

import heddle

SMALL = {"cpuMilli": 100, "memoryMiB": 64}


def next_of(master, kind):
    return next(notice for notice in master.notices() if notice["type"] == kind)


def test_a_master_asks_adjusts_and_hears_of_each_end_once(client):
    ended = []
    with heddle.Master(name="squares") as master:
        launch = {"command": ["sh", "-c", "echo $((HEDDLE_INDEX * HEDDLE_INDEX))"]}
        master.ask({"id": "work", "count": 2, "size": SMALL, "launch": launch})
        master.adjust("work", +1)
        for notice in master.notices():
            if notice["type"] == "Ended":
                ended.append((notice["index"], notice["reason"]))
                if len(ended) == 3:
                    assert master.containers == {}
                    assert master.finish() == "SUCCEEDED"
    assert sorted(ended) == [(index, "COMPLETED") for index in range(3)]
    assert client.job(master.application).check().logs() == "0\n1\n4\n"
    with pytest.raises(heddle.ClosedError):
        master.ask({"id": "late"})


def test_calls_go_on_after_each_kind_of_refusal(client):
    with pytest.raises(ZeroDivisionError), heddle.Master() as master:
        with pytest.raises(heddle.HeddleError, match="count"):
            master.ask({"id": "unreadable", "count": "many"})
        with pytest.raises(heddle.HeddleError, match="nothing"):
            master.adjust("nothing", 1)
        with pytest.raises(TypeError):
            master.ask({"id": object()})
        master.ask({"id": "lease", "size": SMALL})
        [grant] = next_of(master, "Granted")["containers"]
        master.launch(grant["id"], {"command": ["sleep", "600"], "ports": ["http"]})
        assert next_of(master, "Started")["ports"] == master.containers[grant["id"]]["ports"] != []
        master.demote(grant["id"])
        assert next_of(master, "ExecutionChanged")["opportunistic"]
        master.release(grant["id"])
        assert next_of(master, "Ended")["reason"] == "RELEASED"
        with pytest.raises(TimeoutError):
            next(master.notices(timeout=0.01))
        raise ZeroDivisionError
    assert client.job(master.application).wait().outcome == "FAILED"


def test_a_later_attempt_inherits_the_work_and_the_unhandled_notices_and_fences_the_first():
    first = heddle.Master("shop")
    first.ask({"id": "web", "size": SMALL}, {"id": "huge", "size": {"cpuMilli": 1_000_000}})
    granted = next_of(first, "Granted")
    with heddle.Master("shop") as second:
        assert (second.attempt, second.containers) == (2, first.containers)
        assert second.inherited_requests == [{"id": "huge", "role": "huge", "open": 1}]
        assert next_of(second, "Granted") == granted
        with pytest.raises(heddle.FencedError):
            list(first.notices())
        with pytest.raises(heddle.FencedError):
            first.cancel("huge")


def test_a_kill_ends_the_notices(client):
    master = heddle.Master()
    client.job(master.application).kill()
    list(master.notices())
    assert master.finish() == "KILLED"


def test_a_master_that_is_busy_stays_alive_and_one_that_has_detached_does_not(client):
    with heddle.Master(timeout=3) as busy:
        detached = heddle.Master(timeout=3)
        detached.detach()
        assert until(lambda: client.job(detached.application).outcome) == "FAILED"
        assert client.job(busy.application).outcome is None


def test_in_a_container_it_takes_over_its_job_through_the_proxy(client):
    script = """
import heddle
with heddle.Master() as master:
    master.ask({"id": "task", "count": 2, "execution": "OPPORTUNISTIC", "launch": {"command": ["echo", "task"]}})
    ends = (notice for notice in master.notices() if notice["type"] == "Ended")
    print(master.attempt, next(ends)["reason"], next(ends)["reason"], flush=True)
"""
    assert client.submit([sys.executable, "-c", script]).check().logs() == "2 COMPLETED COMPLETED\ntask\ntask\n"
