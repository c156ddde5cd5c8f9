"""The built-in agent's file tools, called by name in a folder."""

from delta_core.agent.tools.files import file_tools


class Files:
    def __init__(self, root):
        self.root = root
        tools = file_tools(root, root, hidden=lambda path: path.endswith("denied.txt"))
        self.tools = {tool.name: tool for tool in tools}

    def put(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    async def __call__(self, name, **arguments):
        call = await self.tools[name].prepare(arguments)
        return (await call.run(print)).text
