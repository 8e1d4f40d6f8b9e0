"""What an import or a long group id may turn into."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import system
from harness.admin import group_path

IMPORT = "/v1/offsets/import"
SIZE = 16 << 20


def filled(start, piece, end):
    return start + piece * (SIZE // len(piece)) + end


def entries(count):
    return b",".join(b'{"topic":"missing","partition":%d,"offset":1}' % number for number in range(count))


WRONG_FILES = {
    "entry 1": lambda: filled(b"[", b"0,", b"0]"),
    "no list named": lambda: filled(b'{"other":[', b"[[]],", b"0]}"),
    "the topic is missing": lambda: filled(b"[{", b'"a":0,', b'"a":0}]'),
    "is malformed": lambda: filled(b"", b"[", b""),
    "is not an object": lambda: ("[" + "0," * (SIZE // 4) + "0]").encode("utf-16"),
    "has no offsets": lambda: filled(b"", b"a ", b""),
    "no such topic": lambda: b'{"offsets":[%s],"group":"%s"}' % (entries(20_000), b"g" * 32_767),
    "offsets of one group": lambda: b"".join(b"g,missing,%d,1\n" % number for number in range(800_000)),
}


@pytest.mark.release_build
def test_a_wrong_file_is_refused_within_a_few_times_its_size(dogear, api):
    before = system.peak_memory(dogear.pid)
    for cause, make in WRONG_FILES.items():
        status, answer = api.call("POST", IMPORT, make())
        assert status == 400 and cause in answer["error"][-200:], cause
        assert system.peak_memory(dogear.pid) - before < 10 * SIZE, cause


@pytest.mark.release_build
def test_imports_take_turns(dogear, api):
    before, file = system.peak_memory(dogear.pid), filled(b"[", b"        ", b"0]")
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda _: api.call("POST", IMPORT, file)[0], range(16)))
    assert statuses == [400] * 16
    assert system.peak_memory(dogear.pid) - before < 10 * SIZE


def test_the_longest_group_id_works_in_commands(admin, api, topic, tmp_path):
    group = "/" * 32_767  # Each is three bytes in a URL.
    (tmp_path / "file").write_text(f"{topic.name},0,0")
    admin.do("offsets", "import", str(tmp_path / "file"), "--group", group, "--execute")
    admin.do("offsets", "reset", group, "--all-topics", "--to-earliest", "--execute")
    for verb in ("describe", "history"):
        admin.do("groups", verb, group)
    assert [one["group"] for one in json.loads(admin.do("offsets", "export", group))["offsets"]] == [group]
    assert api.call("GET", group_path(group + "/"))[0] == 400
    admin.do("groups", "delete", group)
