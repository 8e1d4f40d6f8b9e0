"""dogear's own client outlives a cluster that answers after it has given up."""

import signal


def test_a_coordinator_that_is_found_too_late_does_no_harm(kafka, admin, new_group):
    late, next_one = new_group(), new_group()
    for group in (late, next_one):
        group.direct.commit({0: 1})
    kafka.signal(1, signal.SIGSTOP)
    try:
        assert "cannot ask the cluster" in admin.refused("groups", "describe", late.id)
    finally:
        kafka.signal(1, signal.SIGCONT)
    assert [admin.owner(group.id) for group in (next_one, late)] == ["upstream", "upstream"]
