"""The manual's links, paths, commands and flags exist, and its generated pages are current."""

import functools
import re
import subprocess
import sys

from harness import dogear as product
from harness.dogear import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = ["base", "deploy", "examples", "fixtures", "protocol", "proxy", "scripts", "storage", "tests"]
# Of the benchmarks, the examples and the pytest plugin, where the text names them without their command.
OTHER_FLAGS = {"--dogear-binary", "--dogear-start-timeout", "--dogear-upstream", "--careless", "--kafka-syncs"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links():
    """Each link into the checkout, as its page, the file that it names and its anchor."""
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            yield page, (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_each_link_leads_to_a_file_and_a_heading():
    assert [link for link in links() if not link[1].exists()] == []
    assert [
        (page, target, anchor) for page, target, anchor in links() if anchor and anchor not in anchors(target)
    ] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {target for page, target, _ in links() if page == PAGES[0]} == set()


def test_the_package_has_each_file_that_a_link_leads_to():
    rules = (CHECKOUT / "deploy/CMakeLists.txt").read_text()
    lists = re.findall(r"install\((?:FILES|DIRECTORY) ([^)]*?)\s+DESTINATION \$\{documents\}", rules)
    installed = [(CHECKOUT / "deploy" / name).resolve() for names in lists for name in names.split()]
    assert {target for _, target, _ in links() if not any(map(target.is_relative_to, installed))} == set()


def test_each_page_that_the_source_names_exists():
    """In help texts, messages, comments, alerts, the chart and the packaging."""
    made = [f"--exclude-dir={name}" for name in ("__pycache__", "build", "target")]
    search = ["grep", "-rIoE", *made, r"\bdocs/[a-z/-]+\.md", *SOURCE_FOLDERS]
    found = subprocess.run(search, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line for line in found if not (CHECKOUT / line.rpartition(":")[2]).exists()] == []


def test_each_source_file_that_the_manual_names_exists():
    files = [f"/{path.relative_to(CHECKOUT)}" for folder in SOURCE_FOLDERS for path in (CHECKOUT / folder).rglob("*")]
    pattern = rf"`((?:{'|'.join(SOURCE_FOLDERS)})/[\w./-]*\w|[\w/]+\.(?:h|cpp))/?[` ]"
    named = {name for page in PAGES for name in re.findall(pattern, page.read_text())}
    assert "coordinator.h" in named
    assert {name for name in named if not any(file.endswith("/" + name) for file in files)} == set()


@functools.cache
def flags_by_command():
    manual = product.run("manual").stdout.replace("\\-", "-").replace("\\&", "")
    return {
        " ".join(re.findall(r"[a-z]+", section.split('"')[1])[1:]): set(re.findall(r"\\fB(-[\w-]+)", section))
        for section in manual.split("\n.SS ")[1:]
    }


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*(?![\w*-])", text))


def test_each_command_in_the_manual_exists_and_has_its_flags():
    commands, checked = flags_by_command(), 0
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))
        lines = re.findall(r"^(?:\$ |sudo -u dogear )?dogear (.*)", blocks, re.MULTILINE)
        for line in lines + re.findall(r"`dogear ([a-z][^`]*)`", prose(page)):
            words = re.split(r" #| -- ", line)[0].split()
            if any(name.startswith(" ".join(words) + " ") for name in commands):
                continue  # A family of commands, such as `dogear log`.
            name = words[0] if words[0] in commands else " ".join(words[:2])
            assert name in commands, f"{page}: dogear {line}"
            assert flags_in(" ".join(words)) <= commands[name], f"{page}: dogear {line}"
            checked += 1
    assert checked > 50


def test_each_flag_in_the_text_exists():
    known = OTHER_FLAGS.union(*flags_by_command().values())
    for page in PAGES:
        assert flags_in(" ".join(re.findall(r"`(--[^`]*)`", prose(page)))) - known == set(), page


def test_the_generated_reference_is_current(tmp_path):
    subprocess.run([sys.executable, CHECKOUT / "scripts/lib/reference.py", product.binary(), tmp_path], check=True)
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert len(written) == 2
    for name, text in written.items():
        assert (CHECKOUT / "docs/reference" / name).read_text() == text, "run scripts/write-reference"
