import pytest

from nightrail.core.secrets import is_credential, looks_random


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("API_KEY=abcd-1234", True),
        ("PGPASSWORD=hunter2-x", True),
        ("DATABASE_URL=postgres://me:hunter2-x@db/app", True),
        ("SLACK_WEBHOOK_URL=https://hooks.example.invalid/T0/B0", True),
        ("ANYTHING=ghp_" + "a1" * 18, True),
        ("POSTGRES_PASSWORD=postgres", False),
        ("NEXTAUTH_URL=http://localhost:3000", False),
        ("AUTH_DOMAIN=login.example.invalid", False),
        ("GIT_AUTHOR_NAME=A Developer", False),
        ("MAX_THINKING_TOKENS=80000000", False),
        ("SSH_AUTH_SOCK=/tmp/agent.1234", False),
    ],
)
def test_credentials_are_told_from_settings(setting, expected):
    assert is_credential(*setting.split("=", 1)) == expected


def test_a_long_run_of_letters_and_digits_looks_random():
    assert [
        looks_random(each) for each in ("x_" + "a1B2" * 6, "internationalisationally", "http://localhost:3000")
    ] == [True, False, False]
