"""The check of who may include whom, which scripts/lint runs, can fail."""

import shutil
import subprocess
import sys

import pytest

from harness.dogear import CHECKOUT


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("proxy/groups/group.cpp", '"proxy/net/socket.h"', "group.cpp may not include proxy/net/socket.h"),
        ("proxy/relay/session.cpp", '"proxy/coordinator/runtime/shards.h"', "session.cpp may not include"),
        ("proxy/coordinator/reports.h", '"proxy/groups/group.h"', "routes/api.cpp reaches proxy/groups/group.h"),
        ("proxy/coordinator/job.h", "<boost/json/object.hpp>", "job.h reaches <boost/json"),
        ("proxy/groups/state/history.cpp", '"proxy/groups/group.h"', "these folders include each other"),
    ],
)
def test_a_wrong_include_is_named(tmp_path, file, header, complaint):
    for folder in ("protocol", "base", "storage", "proxy"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    command = [sys.executable, CHECKOUT / "scripts/lib/check_includes.py", tmp_path]
    assert subprocess.run(command).returncode == 0

    (tmp_path / file).write_text((tmp_path / file).read_text() + f"#include {header}\n")

    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and complaint in done.stderr, done.stderr
