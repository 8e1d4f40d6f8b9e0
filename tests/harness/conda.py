"""Programs that Debian lacks. micromamba installs each from conda-forge on first use."""

import fcntl
import shutil
import subprocess
from pathlib import Path

from .jars import CACHE

_PACKAGES = {
    "etcd": "etcd=3.4.16",
    "helm": "kubernetes-helm=4.2.0",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kube-controller-manager": "kubernetes-server=1.34.3",
}


def program(name: str) -> Path:
    package = _PACKAGES[name]
    home = CACHE / package.replace("=", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{home.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "complete").exists():
            if not shutil.which("micromamba"):
                raise FileNotFoundError(f"there is no micromamba to install {package} with: put it on the PATH")
            shutil.rmtree(home, ignore_errors=True)
            source = ["--override-channels", "--channel", "conda-forge"]
            subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", home, *source, package], check=True)
            (home / "complete").touch()
    return home / "bin" / name
