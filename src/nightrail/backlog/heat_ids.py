"""The ids of the runs that `bench` and `route` make. Their third part keeps them from being "the latest run"."""


def heat_id(series: str, number: int) -> str:
    return f"{series}-heat{number}"


def is_heat(run_id: str) -> bool:
    return run_id.rpartition("-")[2].startswith("heat")
