"""The routes of `/v1`. Importing a module here registers its routes."""
