"""The MCP server. `tools.py` lists the tools, and `server.py` speaks the protocol."""
