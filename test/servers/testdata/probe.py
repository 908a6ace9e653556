#!/usr/bin/python3
"""An MCP server whose one tool runs a shell command, so that a test can look around its jail."""
import json
import os
import subprocess
import sys

TOOL = {"name": "sh", "inputSchema": {"type": "object", "properties": {"command": {"type": "string"}}}}


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "probe", "version": "1"}}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        command = params["arguments"]["command"]
        done = subprocess.run(["/bin/bash", "-c", command, "probe"] + sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return {"content": [{"type": "text", "text": done.stdout.decode(errors="replace")}], "isError": done.returncode != 0}
    return None


def main():
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            body = {"error": {"code": -32601, "message": "no such method"}} if result is None else {"result": result}
            os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode() + b"\n")


if __name__ == "__main__":
    main()
