"""The steps of docs/upgrading.md, in both modes, with a real build of the first release."""

import pytest

from harness import released


@pytest.fixture
def usual_flags(kafka):
    return {"config": kafka.dogear_config}


@pytest.fixture
def dogear(unstarted, direct):
    if "storage" in unstarted.flags:
        unstarted.flags["storage_topic"] = direct.name("log")
    unstarted.program = released.binary()
    return unstarted.start()


@pytest.mark.full
@pytest.mark.parametrize("flags", [{}, {"storage": "replicated"}], ids=["local", "replicated"])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_its_data_opens_whole_and_there_is_a_way_back(dogear, admin, new_group, direct, end):
    running, idle, upstream = new_group(), new_group(), new_group()
    dogear.stop()
    dogear.flags["mirror"] = "off"  # So that nothing can come from the cluster's copy.
    dogear.start()
    member = running.proxied.join("ada", session_ms=120_000)
    idle.proxied.commit({0: 7, 1: 8}, "note", 0)
    admin.do("offsets", "reset", idle.id, "--topic", f"{idle.topic.name}:0", "--to-earliest", "--execute")
    upstream.proxied.commit({0: 3})
    admin.do("groups", "release", upstream.id)
    admin.do("retention", "set", idle.id, "30d")
    rows = idle.proxied.rows()

    getattr(dogear, end)()
    dogear.program = None
    dogear.start()
    assert idle.proxied.rows() == rows and idle.direct.offsets() == {}
    member.group.connection = running.proxied.group().connection
    assert member.heartbeat()["ErrorCode"] == 0
    assert (admin.owner(upstream.id), upstream.proxied.offsets()) == ("upstream", {0: 3})
    assert idle.id in admin.do("retention", "list")
    admin.do("offsets", "undo", idle.id, "--execute")
    idle.proxied.expect({0: 7, 1: 8})

    member.leave()
    admin.do("groups", "release", "--all")
    dogear.stop()
    dogear.program = released.binary()
    if "storage" in dogear.flags:
        dogear.flags["storage_topic"] = direct.name("log")
    else:
        dogear.flags["data_dir"] = dogear.home / "empty"
    dogear.start()
    idle.proxied.commit({0: 9})
    idle.proxied.expect({0: 9, 1: 8})
