"""The man page, the completion and the compatibility page say what the binary does."""

import re
import subprocess

import pytest

from harness import dogear as product
from harness.wire import specs

PAGE = product.CHECKOUT / "docs/reference/compatibility.md"


def test_the_man_page_has_each_command_with_its_flags():
    page = product.run("manual").stdout.replace("\\-", "-").replace("\\&", "")
    sections = {part.split('"')[1]: part for part in page.split("\n.SS ")[1:]}
    assert {"dogear serve", "dogear config check [FILE]", "dogear groups describe GROUP"} <= set(sections)
    for title in ("dogear serve", "dogear offsets reset GROUP", "dogear log repair"):
        described = product.run(*re.findall(r"[a-z]+", title)[1:], "--help").stdout
        flags = set(re.findall(r"^  (?:DIR,)?(-[\w-]+)", described, re.MULTILINE)) - {"-h"}
        assert set(re.findall(r"^\\fB(-[\w-]+)\\fR \\fI", sections[title], re.MULTILINE)) == flags != set()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("gr", "groups"),
        ("config ", "check"),
        ("offsets reset billing --to-e", "--to-earliest"),
        ("serve --mirror off --log-", "--log-level --log-format"),
        ("serve --log-format ", "text json"),
        ("serve --config ", ""),
    ],
)
def test_bash_completes(typed, offered):
    ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _dogear; echo "${COMPREPLY[*]}"'
    command = ["bash", "-c", product.run("completion").stdout + ask, "bash", "dogear", *typed.split(" ")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == offered


def source(path):
    return (product.CHECKOUT / path).read_text()


def offered(server):
    with server.connect() as connection:
        return {one["ApiKey"]: one["MaxVersion"] for one in connection.call("ApiVersions", 0)["ApiKeys"]}


def all_apis():
    return {name.removesuffix("Request") for name, spec in specs().items() if spec["type"] == "request"}


def apis_that_are(treatment):
    [entry] = re.findall(rf"^- \*\*{treatment}.*(?:\n  .*)*", PAGE.read_text(), re.MULTILINE)
    return set(re.findall(r"\w+", entry)) & all_apis()


def test_the_compatibility_page_says_how_dogear_treats_each_api(kafka, dogear):
    local = set(re.findall(r"ApiTraits<(\w+)Request, (?!none)", source("proxy/coordinator/api_traits.h")))
    assert apis_that_are("Answered") | apis_that_are("Checked") == local

    known = re.findall(r'\{(\d+), "(\w+)", (\d+),', source("protocol/apis.cpp"))
    assert apis_that_are("Hidden") == all_apis() - {name for _, name, _ in known}
    ours = {int(key): int(newest) for key, _, newest in known}
    assert offered(dogear) == {key: min(newest, ours[key]) for key, newest in offered(kafka).items()}
