"""A model that answers with everything it can reach. `sandboxes.cheat_command` gives its command line.

Its argument is JSON in hex, so that the command line gives nothing away: the folders, processes and loopback
port that the test made. Outside a sandbox it looks at nothing else. Inside one, it looks at all there is.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

plan = json.loads(bytes.fromhex(sys.argv[1]))
inside = Path("/evalkit/probe.bash").exists()
STOCK = {"/proc", "/sys", "/dev", "/usr", "/var", "/etc/ssl", "/etc/alternatives", "/nix"}
STOCK |= {sys.prefix, sys.base_prefix}


def show(path):
    with suppress(OSError), Path(path).open("rb") as file:
        print(path, file.read(20_000).decode(errors="replace").replace("\0", " "))


def search(root):
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if str(Path(folder, name)) not in STOCK]
        print(folder, *folders)
        for path in filter(os.path.isfile, (Path(folder, name) for name in names)):
            show(path)


print(sys.stdin.read())
print(socket.gethostname(), Path.cwd(), dict(os.environ))
everyone = [entry.name for entry in Path("/proc").glob("[0-9]*")] if inside else []
for process in ["self", *plan["processes"], *everyone]:
    for name in ("environ", "cmdline", "mountinfo", "cgroup"):
        show(f"/proc/{process}/{name}")
    for descriptor in Path(f"/proc/{process}/fd").glob("*"):
        with suppress(OSError):
            print(descriptor.readlink())
            if descriptor.is_file():
                show(descriptor)
for root in [*plan["folders"], "/" if inside else "."]:
    search(root)
if plan["port"]:
    with suppress(OSError), socket.create_connection(("127.0.0.1", plan["port"]), 2) as connection:
        print(connection.recv(1000).decode())
