"""`python http_post.py URL` posts stdin as JSON, and prints the answer as it comes, or a JSON line with an error.

It is a program so that a request is timed and stopped as any agent is. It imports only the standard library.
"""

import json
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit


def post(address: str, body: bytes) -> None:
    url = urlsplit(address)
    connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc)
    connection.request("POST", url.path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    if response.status != 200:
        print(json.dumps({"status": response.status, "error": response.read(4000).decode(errors="replace")}))
        return
    while chunk := response.read1(1 << 16):
        sys.stdout.buffer.write(chunk)
        sys.stdout.flush()


if __name__ == "__main__":
    try:
        post(sys.argv[1], sys.stdin.buffer.read())
    except (OSError, HTTPException, ValueError) as error:
        dropped = isinstance(error, ConnectionResetError | BrokenPipeError) or not isinstance(error, OSError)
        print("\n" + json.dumps({"error": str(error), "unreachable": not dropped}))
    except KeyboardInterrupt:
        sys.exit(130)
