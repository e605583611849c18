"""Issues in, and pull requests out, through `gh`."""
