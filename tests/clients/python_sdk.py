"""Calls one tool with the official Python SDK, and prints what it saw as JSON.

usage: python_sdk.py auto|legacy TOOL JSON URL|COMMAND...
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode, tool, arguments, target, *argv):
    progress = []

    async def on_progress(done, total, message):
        progress.append([done, total, message])

    if "://" not in target:
        target = StdioServerParameters(command=target, args=list(argv), env=dict(os.environ))
    async with Client(target, mode=mode) as client:
        tools = await client.list_tools()
        result = await client.call_tool(tool, json.loads(arguments), progress_callback=on_progress)
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "progress": progress,
            "result": result.model_dump(mode="json", by_alias=True),
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
