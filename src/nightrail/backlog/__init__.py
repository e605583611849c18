"""Items, rounds, landings and the exemption door."""
