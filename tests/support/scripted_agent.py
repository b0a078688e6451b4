"""Sends the gateway the requests on stdin, as a JSON list, and prints [status, text] for each.

A request has `path` and `body`, and may have `method`, `headers` and `times`. Standard library only.
"""

import http.client
import json
import os
import sys


def send(path, body, method="POST", headers=None):
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    connection.request(method, path, body if isinstance(body, str) else json.dumps(body), headers or {})
    response = connection.getresponse()
    try:
        return response.status, response.read().decode()
    except http.client.IncompleteRead:
        return response.status, "it broke off"


if __name__ == "__main__":
    requests = json.load(sys.stdin)
    print(json.dumps([send(**asked) for asked in requests for _ in range(asked.pop("times", 1))]))
