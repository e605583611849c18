import pytest
from cluster.fleet import Fleet
from sample import Sample
from workspace.jailed import need_sandbox


@pytest.fixture
def p(request, tmp_path):
    """Sandboxed, unless a test says otherwise."""
    sandboxed = getattr(request, "param", True)
    if sandboxed:
        need_sandbox()
    sample = Sample(tmp_path, sandboxed)
    yield sample
    sample.close()


@pytest.fixture
def serverless(p):
    fleet = Fleet(p)
    yield fleet
    fleet.close()


@pytest.fixture
def fleet(serverless):
    serverless.start_server()
    return serverless
