"""The pytest plugin and the JUnit extension, installed in fresh projects that run the tests in fixtures/*/tests."""

import re
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest
from confluent_kafka import Producer

from harness import dogear as product
from harness.projects import FIXTURES, JavaProject, PythonProject
from harness.system import HOST
from harness.waiting import until

EACH = pytest.mark.parametrize("make", [PythonProject, JavaProject])
NEVER_FIRED = r"rule .idle. \(close=.rue, .*api='?Produce.*\) never fired; it matched 0 requests"
PROBLEMS = {
    "unfired": NEVER_FIRED,
    "removed": NEVER_FIRED,
    "cleared": NEVER_FIRED,
    "started_by_hand": NEVER_FIRED,
    "unnoticed_outage": r"\(group .billing. is unavailable\) never fired",
    "own_failure": r"\A(?!.*never fired).*its own reason",
    "timeout": r'\A(?!.*never fired).*waited 0 ms for rule "idle"',
    "dead_server": "dogear ended before the test did",
    "missing_broker": r"did not start in front of 127\.0\.0\.1.*gave up waiting for the cluster",
    "missing_binary": r"no-such-dogear.*Put dogear on the PATH",
    "bad_argument": r"did not start.*--no-such-flag",
}


@pytest.fixture
def prepared(direct):
    """Gives a project its package's own tests, and what they need."""

    def prepare(project):
        project.add_own_tests()
        project.environment |= {"TOPIC": topic, "SINK": sink, "NO_BROKER": f"{HOST}:{deaf.getsockname()[1]}"}
        return project

    topic, sink = direct.topic("topic", 2).name, direct.topic("sink", 1).name
    producer = Producer({"bootstrap.servers": direct.kafka.bootstrap, "enable.idempotence": True})
    for partition in (0, 1) * 3:
        producer.produce(topic, b"x", partition=partition)
    assert producer.flush(30) == 0
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        yield prepare


def check(outcomes):
    def plain(name):
        return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name.removeprefix("test_").partition("(")[0])

    problems = {plain(name): outcome for name, outcome in outcomes.items() if outcome != "passed"}
    assert problems.keys() == PROBLEMS.keys()
    for name, pattern in PROBLEMS.items():
        assert re.search(pattern, problems[name], re.S), problems[name]
    assert {"errors", "snapshots", "optional", "each_earlier_server_has_ended"} <= set(map(plain, outcomes))


@EACH
def test_each_call_works_and_each_mistake_is_reported(kafka, tmp_path, prepared, make):
    project = prepared(make(tmp_path, kafka.bootstrap))
    check(project.test())
    assert "dogear's log" in project.output


@pytest.mark.full
def test_the_oldest_pytest(kafka, tmp_path, prepared):
    check(prepared(PythonProject(tmp_path, kafka.bootstrap, "pytest==8.0.0", "confluent-kafka==2.16.2")).test())


@pytest.mark.full
@pytest.mark.parametrize("version", ["5.10.5", "6.1.3"])
def test_other_junits(kafka, tmp_path, prepared, version):
    check(prepared(JavaProject(tmp_path, kafka.bootstrap)).test(f"-Djunit.version={version}"))


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.full
@pytest.mark.parametrize(("make", "halt"), [(PythonProject, "halt.py"), (JavaProject, "-Dtest=Halt")])
def test_the_server_ends_with_a_test_process_that_dies(kafka, tmp_path, make, halt):
    project = make(tmp_path, kafka.bootstrap)
    project.add_own_tests()
    assert project.test(halt) == {}
    pid = int((tmp_path / "pids").read_text())
    assert until(lambda: has_ended(pid), "dogear to end")


@pytest.mark.full
@pytest.mark.parametrize(
    ("make", "only", "option", "file", "line"),
    [
        (PythonProject, "test_calls.py::test_refusals", "--dogear-{}={}", "pytest.ini", "dogear_{} = {}\n"),
        (
            JavaProject,
            "-Dtest=CallsTest#refusals",
            "-Ddogear.{}={}",
            "src/test/resources/junit-platform.properties",
            "dogear.{}={}\n",
        ),
    ],
)
def test_options_override_the_projects_file_which_overrides_the_environment(
    kafka, tmp_path, prepared, make, only, option, file, line
):
    def outcome(*options):
        [one] = project.test(only, *options).values()
        return one

    def write(**settings):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        heading = "[pytest]\n" if make is PythonProject else ""
        (tmp_path / file).write_text(heading + "".join(line.format(*one) for one in settings.items()))

    project = prepared(make(tmp_path, ""))
    assert "dogear needs a broker" in outcome()
    project.environment |= {"KAFKA": project.environment["NO_BROKER"], "DOGEAR": "./no-such-dogear"}
    write(upstream=kafka.bootstrap, binary=product.binary())
    assert outcome() == "passed"
    write(upstream=project.environment["NO_BROKER"], binary="./no-such-dogear")
    assert outcome(option.format("upstream", kafka.bootstrap), option.format("binary", product.binary())) == "passed"


def test_the_packages_have_the_products_version():
    [version] = re.findall(r"project\(dogear VERSION (\S+)", (product.CHECKOUT / "CMakeLists.txt").read_text())
    assert f'\nversion = "{version}"' in (FIXTURES / "pytest/pyproject.toml").read_text()
    assert f"\n  <version>{version}</version>" in (FIXTURES / "junit/pom.xml").read_text()


@pytest.mark.full
def test_the_script_leaves_the_wheel_and_the_jar(tmp_path):
    subprocess.run([product.CHECKOUT / "scripts/package-fixtures", tmp_path], check=True)
    [wheel], [jar] = tmp_path.glob("pytest_dogear-*.whl"), tmp_path.glob("dogear-junit-*.jar")
    assert "pytest_dogear/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert "dogear/junit/DogearExtension.class" in zipfile.ZipFile(jar).namelist()
