import os
import subprocess
import sys

from evalkit.isolation.probe import SCRIPTS
from evalkit.isolation.streams import PipePair
from evalkit.isolation.tunnel import await_listener

# The end of a sandbox kills the background half, which on a busy machine may not have run yet.
KILLED_AT_ONCE = "import os, runpy; os.setsid = lambda: os._exit(0); runpy.run_path({!r})"


def test_a_program_that_ends_at_once_is_no_failure_of_the_listener():
    (inward, to_it), (from_it, outward) = os.pipe(), os.pipe()
    listener = [sys.executable, "-c", KILLED_AT_ONCE.format(str(SCRIPTS / "listener.py"))]
    argv = [*listener, "0", str(inward), str(outward), "echo", "done"]
    said = subprocess.check_output(argv, pass_fds=(inward, outward))
    os.close(outward)
    try:
        await_listener(PipePair(to_it, from_it))
    finally:
        for descriptor in (inward, to_it, from_it):
            os.close(descriptor)
    assert said == b"done\n"
