#!/usr/bin/python3
"""Stands for GitHub's MCP server: three tools that each make one request with the token, and the probe's shell."""
import json
import os
import urllib.error
import urllib.request

import probe

METHODS = {"read_issue": "GET", "create_pull_request": "POST", "merge_pull_request": "PUT"}
probed = probe.answer


def request(tool, arguments):
    headers = {"Authorization": "Bearer " + os.environ["GITHUB_TOKEN"]}
    asked = urllib.request.Request("https://api.github.test/" + tool, json.dumps(arguments).encode(), headers, method=METHODS[tool])
    try:
        text, failed = urllib.request.urlopen(asked).read().decode(), False
    except urllib.error.URLError as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(method, params):
    if method == "tools/list":
        return {"tools": [probe.TOOL] + [{"name": name, "inputSchema": {"type": "object"}} for name in METHODS]}
    if method == "tools/call" and params["name"] in METHODS:
        return request(params["name"], params.get("arguments", {}))
    return probed(method, params)


probe.answer = answer
probe.main()
