"""The demo: a temporary repository with a real bug and real tests, and a scripted stand-in for the agents."""
