"""--log-format json."""

import json
from contextlib import closing
from datetime import datetime

from harness import dogear as product
from harness.admin import Admin
from harness.groups import Group, committing
from harness.lab import Lab

AWKWARD = 'a"b\\c\n{"level":"error"}\x1b[2J\u2028é'


def entries(log):
    parsed = [json.loads(line.decode()) for line in log.removesuffix(b"\n").split(b"\n")]
    for one in parsed:
        assert list(one) == ["time", "level", "message"]
        assert datetime.fromisoformat(one["time"]).tzname() == "UTC"
    return parsed


def test_every_line_is_an_object_whatever_clients_and_librdkafka_say(kafka, configure):
    # librdkafka repeats its client id, and this one is not UTF-8. Control characters in its lines become spaces.
    dogear = configure(kafka.bootstrap, log_format="json", log_level="debug", config='client.debug = "all"')
    dogear.wrapper = ["sh", "-c", 'exec "$@" -X "client.id=$(printf "own\\377\\n\\042id")"', "sh"]
    with closing(Lab(kafka, dogear.start())) as lab:
        name = lab.name("group")
        Group(lab, group_id=name + AWKWARD).commit(committing(lab.topic(), {0: 1}))
    Admin(dogear).do("groups", "delete", name + AWKWARD)
    assert dogear.stop() == 0
    messages = [one["message"] for one in entries((dogear.home / "log").read_bytes())]
    assert any(one.startswith(f'group "{name}a') and "é" in one for one in messages)
    assert any(one.startswith("librdkafka") and 'own\ufffd "id' in one for one in messages)


def test_a_refusal_to_start_is_an_object_too():
    done = product.run("serve", "--log-format", "json", "--config", "absent.toml")
    [only] = entries(done.stderr.encode())
    assert (done.returncode, only["level"], "absent.toml" in only["message"]) == (1, "error", True)
