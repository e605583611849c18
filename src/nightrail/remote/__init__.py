"""The HTTP API, the page and the MCP server."""
