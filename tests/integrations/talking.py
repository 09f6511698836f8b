import asyncio

import mcp


def talk(server, conversation):
    return asyncio.run(talking(server, conversation))


async def talking(server, conversation):
    """`conversation` is given `call`, which returns a result or an error's text, and the tools on offer."""
    async with mcp.Client(server) as session:

        async def call(tool, /, **arguments):
            result = await session.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        return await conversation(call, (await session.list_tools()).tools)
