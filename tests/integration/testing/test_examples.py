"""The examples, run as a user would run them, and the manual's excerpts of them."""

import re
import textwrap

import pytest

from harness.dogear import CHECKOUT
from harness.projects import EXAMPLES, JavaProject, PythonProject


def test_one_case_of_the_python_example(kafka, tmp_path):
    project = PythonProject(tmp_path, kafka.bootstrap)
    project.add_example()
    assert list(project.test("-k", "least").values()) == ["passed"]


def test_one_case_of_the_java_example(kafka, tmp_path):
    project = JavaProject(tmp_path, kafka.bootstrap)
    project.add_example()
    # Maven cannot select one row of a parameterized test.
    test = tmp_path / "src/test/java/CrashTest.java"
    test.write_text(re.sub(r'(?<=@CsvSource\().*("at-least-once.*?").*(?=\))', r"\1", test.read_text()))
    assert list(project.test().values()) == ["passed"]


@pytest.mark.full
@pytest.mark.parametrize("make", [PythonProject, JavaProject])
def test_the_whole_example_many_times(kafka, tmp_path, make):
    project = make(tmp_path, kafka.bootstrap)
    project.add_example()
    for _ in range(20):
        assert list(project.test().values()) == ["passed"] * 3


def sources():
    paths = [
        path for pattern in ("python/*.py", "java/src/**/*.java", "java/pom.xml") for path in EXAMPLES.glob(pattern)
    ]
    return {path: path.read_text() for path in paths}


def test_no_example_sleeps():
    assert sources()
    assert not [path for path, text in sources().items() if "sleep" in text.lower()]


def test_the_manuals_excerpts_are_in_the_examples():
    page = (CHECKOUT / "docs/guides/fixtures.md").read_text()
    excerpts = re.findall(r"```(python|java|xml)\n(.*?)```", page[: page.index("## Calls")], re.S)
    assert {language for language, _ in excerpts} == {"python", "java", "xml"}
    for _, excerpt in excerpts:
        forms = [textwrap.indent(excerpt, " " * depth) for depth in (0, 2, 4)]
        assert any(form in text for text in sources().values() for form in forms), excerpt
