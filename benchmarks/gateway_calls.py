"""200 calls, one after another, to a loopback server that takes 200 ms: through the gateway, and directly.

The client is the same program. Through the gateway it also pays for the sandbox and the stored exchange.
Its history grows by 2,000 characters with each call, as an agent's does.

    PYTHONPATH=. python benchmarks/gateway_calls.py [bwrap|docker]
"""

import json
import multiprocessing
import shlex
import socket
import subprocess
import sys
import time

from benchmarks.judge_calls import serve
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.models.model import ModelSettings, Request
from evalkit.models.roles import open_subject
from evalkit.models.spec import ModelSpec, parse_model

CALLS = 200
CLIENT = f"""
import http.client, json, os
connection, history = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"][7:]), []
for turn in range({CALLS}):
    history.append(dict(role="user", content=str(turn).ljust(2000, "x")))
    connection.request("POST", "/v1/chat/completions", json.dumps(dict(model="m", messages=history)))
    history.append(dict(role="assistant", **json.load(connection.getresponse())["choices"][0]["message"]))
print(len(history))
"""


def direct(url: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", CLIENT], env={"ANTHROPIC_BASE_URL": url}, check=True, capture_output=True
    )
    return time.perf_counter() - began


def through_gateway(url: str, sandbox: SandboxSettings) -> float:
    command, gateway = shlex.join(["python3", "-c", CLIENT]), parse_model(f"openai:m@{url}")
    spec = ModelSpec(kind="command", target=command, gateway=gateway, gateway_calls=CALLS)
    began = time.perf_counter()
    with open_subject(spec, ModelSettings(sandbox=sandbox)) as agent:
        reply = agent(Request(prompt=""))
        stored = json.loads(reply.model_dump_json())
    if len(stored["exchange"]["turns"]) != CALLS:
        raise SystemExit("some calls were not made")
    return time.perf_counter() - began


def main() -> None:
    sandbox = SandboxSettings.model_validate({"backend": sys.argv[1] if sys.argv[1:] else "bwrap"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
        server.start()
        try:
            plain, ours = direct(url), through_gateway(url, sandbox)
        finally:
            server.terminate()
    print(f"{CALLS} calls under {sandbox.backend}: {ours:.1f} s, directly {plain:.1f} s")
    print(f"  {ours / plain:.3f}x the time (target: at most 1.1x)")


if __name__ == "__main__":
    main()
