"""Checks who may include whom in the product's C++ code. Prints what is wrong, and exits with 1 if anything is."""

import graphlib
import re
import sys
from pathlib import Path, PurePosixPath

# What each component may include, beside itself and what those may include. A single header opens only itself.
ALLOWED = {
    "protocol": [],
    "base": ["protocol"],
    "storage": ["protocol", "base/environment.h"],
    "proxy/net": ["base"],
    "proxy/groups": ["protocol", "storage/records/"],
    "proxy/cluster": ["protocol", "storage/replicated/"],
    "proxy/coordinator": ["base", "proxy/groups", "proxy/cluster/cluster.h", "storage/log.h"],
    "proxy/faults": ["proxy/net", "proxy/coordinator/*"],
    "proxy/relay": ["proxy/faults"],
    "proxy/peers": ["proxy/relay", "storage/replicated/"],
    "proxy/admin": ["proxy/peers", "storage/records/", "storage/local/local_log.h"],
    "proxy/config": [
        "proxy/net",
        "proxy/admin/access/settings.h",
        "proxy/coordinator/adoption_policy.h",
        "proxy/groups/common/settings.h",
        "proxy/cluster/rdkafka/properties.h",
    ],
    "proxy/server": ["proxy/admin", "proxy/config", "proxy/cluster", "storage"],
    "proxy/verify": [
        "proxy/net",
        "proxy/cluster/",
        "proxy/admin/http/http.h",
        "proxy/admin/http/url.h",
        "proxy/admin/files/saved_text.h",
    ],
    "proxy/cli": ["proxy/server", "proxy/verify"],
}
# Headers that only these folders may reach, even by way of others.
CONFINED = {
    "proxy/groups/group.h": ("proxy/groups/", "proxy/coordinator/"),
    "<boost/json": ("proxy/admin/", "proxy/server/", "proxy/verify/", "proxy/cli/", "proxy/relay/sasl_user.cpp"),
    "<boost/asio": ("proxy/net/socket.cpp",),
    "<boost/beast": ("proxy/admin/http/http.cpp",),
    "<librdkafka": ("proxy/cluster/",),
    "<spdlog": ("storage/", *(f"{name}/" for name in ALLOWED if name.startswith("proxy") and name != "proxy/groups")),
}

Includes = dict[str, list[str]]


def read_includes(root: Path) -> Includes:
    """For each file, what it includes. The names of libraries' headers begin with "<"."""
    paths = [path for folder in ("protocol", "base", "storage", "proxy") for path in (root / folder).rglob("*")]
    return {
        str(path.relative_to(root)): re.findall(r'^#include "?([^">]+)', path.read_text(), re.MULTILINE)
        for path in sorted(paths)
        if path.suffix in (".h", ".cpp")
    }


def may_include(rule: str, header: str) -> bool:
    if rule in ALLOWED:
        return header.startswith(rule + "/") or any(may_include(one, header) for one in ALLOWED[rule])
    return header.startswith(rule) if rule.endswith("/") else PurePosixPath(header).match(rule)


def reached_from(file: str, includes: Includes) -> set[str]:
    reached: set[str] = set()
    left = [file]
    while left:
        fresh = set(includes.get(left.pop(), [])) - reached
        reached |= fresh
        left += fresh
    return reached


def find_cycle(includes: Includes) -> list[str]:
    folders: dict[str, set[str]] = {}
    for file, headers in includes.items():
        folder = str(Path(file).parent)
        folders.setdefault(folder, set()).update(
            {str(Path(one).parent) for one in headers if one in includes} - {folder}
        )
    try:
        graphlib.TopologicalSorter(folders).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def problems(includes: Includes) -> list[str]:
    found = []
    for file, headers in includes.items():
        component = next((name for name in ALLOWED if file.startswith(name + "/")), None)
        if component is None:
            found.append(f"{file} is in no component of {Path(__file__).name}")
            continue
        found += [
            f"{file} may not include {one}" for one in headers if one in includes and not may_include(component, one)
        ]
        reached = reached_from(file, includes)
        for header, places in CONFINED.items():
            if not file.startswith(places) and any(one.startswith(header) for one in reached):
                found.append(f"{file} reaches {header}, which is for {', '.join(places)}")
    if cycle := find_cycle(includes):
        found.append("these folders include each other: " + " -> ".join(cycle))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems(read_includes(Path(sys.argv[1])))) or 0)
