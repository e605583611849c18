"""The scheduler, the nodes and the run loop."""
