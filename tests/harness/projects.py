"""Users' projects, away from the checkout, with the packages of fixtures/ installed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from .dogear import CHECKOUT, binary

FIXTURES = CHECKOUT / "fixtures"
EXAMPLES = CHECKOUT / "examples"
_BUILT = CHECKOUT / "build/fixtures"
_LEFTOVERS = ("__pycache__", ".pytest_cache", "target")
# A repository of its own keeps the jar out of the developer's, and apart from that of another checkout.
_MAVEN = ("mvn", "--batch-mode", "--quiet", f"-Dmaven.repo.local={_BUILT / 'repository'}")
_QUICK_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


def copy(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns(*_LEFTOVERS), dirs_exist_ok=True)


def _build(name: str, step: Callable[[Path], object]) -> None:
    """Runs the step in a copy of that package's source, unless that has not changed since the last time."""
    _BUILT.mkdir(parents=True, exist_ok=True)
    with open(_BUILT / f"{name}.lock", "w") as lock, tempfile.TemporaryDirectory() as folder:
        fcntl.flock(lock, fcntl.LOCK_EX)
        copy(FIXTURES / name, Path(folder))
        shutil.rmtree(Path(folder, "tests"))
        files = sorted(one for one in Path(folder).rglob("*") if one.is_file())
        digest = hashlib.sha256(b"".join(one.name.encode() + one.read_bytes() for one in files)).hexdigest()
        stamp = _BUILT / f"{name}.sha256"
        if not stamp.exists() or stamp.read_text() != digest:
            stamp.unlink(missing_ok=True)
            step(Path(folder))
            stamp.write_text(digest)


def _build_wheel(source: Path) -> None:
    shutil.rmtree(_BUILT / "wheel", ignore_errors=True)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", str(_BUILT / "wheel"), "."]
    subprocess.run(command, cwd=source, check=True)


def _install_jar(source: Path) -> None:
    subprocess.run([*_MAVEN, "install"], cwd=source, env=os.environ | _QUICK_JAVA, check=True)


class Project:
    """`environment` is added to that of its commands. `output` is that of the last one."""

    def __init__(self, folder: Path, upstream: str) -> None:
        self.folder = folder
        self.environment = {"KAFKA": upstream, "DOGEAR": str(binary()), "PYTHONPATH": ""} | _QUICK_JAVA
        self.output = ""

    def run(self, *command: object) -> int:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=inherited | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        self.output = done.stdout
        print(self.output)
        return done.returncode

    def _outcomes(self, *command: object) -> dict[str, str]:
        """Runs tests, and gives for each "passed" or all that went wrong."""
        for stale in self._reports():
            stale.unlink()
        self.run(*command)
        outcomes: dict[str, str] = {}
        for case in (case for report in self._reports() for case in ElementTree.parse(report).iter("testcase")):
            problems = [f"{one.get('message')}\n{one.text}" for one in case if not one.tag.startswith("system-")]
            name = case.attrib["name"]
            outcomes[name] = outcomes.get(name, "") + ("\n".join(problems) or "passed")
        return outcomes

    def _reports(self) -> list[Path]:
        return list(self.folder.glob("target/*/TEST-*.xml"))


class PythonProject(Project):
    """It has an environment of its own. With `packages`, that has them in place of the harness's."""

    def __init__(self, folder: Path, upstream: str, *packages: str) -> None:
        super().__init__(folder, upstream)
        _build("pytest", _build_wheel)
        self.python = folder / ".venv/bin/python"
        assert self.run(sys.executable, "-m", "venv", *([] if packages else ["--without-pip"]), ".venv") == 0
        if not packages:
            [site] = folder.glob(".venv/lib/*/site-packages")
            (site / "harness.pth").write_text(sysconfig.get_path("purelib"))
        [wheel] = _BUILT.glob("wheel/*.whl")
        assert self.run(self.python, "-m", "pip", "install", "--quiet", wheel, *(packages or ["--no-index"])) == 0

    def add_example(self) -> None:
        copy(EXAMPLES / "python", self.folder)

    def add_own_tests(self) -> None:
        copy(FIXTURES / "pytest/tests", self.folder)

    def test(self, *arguments: str) -> dict[str, str]:
        return self._outcomes(self.python, "-m", "pytest", "--junit-xml=target/pytest/TEST-all.xml", *arguments)


class JavaProject(Project):
    def __init__(self, folder: Path, upstream: str) -> None:
        super().__init__(folder, upstream)
        _build("junit", _install_jar)
        shutil.copy(EXAMPLES / "java/pom.xml", folder)

    def add_example(self) -> None:
        copy(EXAMPLES / "java", self.folder)

    def add_own_tests(self) -> None:
        copy(FIXTURES / "junit/tests", self.folder / "src/test/java")

    def test(self, *arguments: str) -> dict[str, str]:
        return self._outcomes(*_MAVEN, "test", *arguments)
