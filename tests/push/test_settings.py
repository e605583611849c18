import sys
import time
from datetime import datetime

import pytest

from nightrail.core.errors import NightrailError
from nightrail.push.devices import Device, Notify
from nightrail.push.quiet import quiet_until
from nightrail.push.settings import checked


def check(url=None, **notify):
    return checked(Device("phone", 0, url, Notify(**notify)))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hunter2", "ntfy topic"),
        ("http://me:hunter2@127.0.0.1", "topic"),
        ("http://127.0.0.1/hunter2.txt", "topic"),
        ("http://127.0.0.1/hunter2#more", "topic"),
        ("http:///hunter2", "host"),
        ("http://[::1/hunter2", "host"),
        ("http://127.0.0.1:99999/hunter2", "port"),
        ("http://127.0.0.1/hunter2?email=a", "auth"),
        ("http://127.0.0.1/hunter2\r\nX:1", "control"),
        ("http://127.0.0.1/" + "hunter2/" * 300, "at most"),
        ("nonesuch://hunter2", "apprise cannot use"),
        ("SysLog://hunter2", "acts on the machine"),
        ("macosx://", "acts on the machine"),
        ("json://127.0.0.1/?a=1;%54emplate=hunter2", "file"),
    ],
)
def test_a_bad_url_is_refused_by_its_cause_and_not_repeated(url, cause):
    with pytest.raises(NightrailError, match=cause) as error:
        check(url)
    assert "hunter2" not in str(error.value)


def test_a_second_service_cannot_ride_in_a_url():
    from nightrail.push.services import service_at

    assert [type(each).__name__ for each in service_at("json://127.0.0.1/a,syslog://")] == ["NotifyJSON"]


def test_only_apprises_urls_need_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert check(" https://[::1]:8443/ntfy/topic/ ").push == "https://[::1]:8443/ntfy/topic/"
    with pytest.raises(NightrailError, match=r"\.\[apprise\]"):
        check("json://127.0.0.1")


@pytest.mark.parametrize("hours", ["22-07", "24:00-07:00", "22:60-07:00", "night", "07:00-7:00"])
def test_bad_quiet_hours_are_refused(hours):
    with pytest.raises(NightrailError, match="quiet hours"):
        check(quiet_hours=hours)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "../UTC", "a\0b", "x" * 5000, "zone.tab"], ids=range(6))
def test_a_bad_time_zone_is_refused(zone):
    with pytest.raises(NightrailError, match="no time zone"):
        check(timezone=zone)


def test_an_empty_field_means_none():
    assert check("", quiet_hours=" ", timezone="") == Device("phone", 0)


@pytest.mark.parametrize(
    ("hours", "now", "end"),
    [
        ("22:00-07:00", "2030-01-10T21:59:59+01:00", None),
        ("22:00-07:00", "2030-01-10T22:00:00+01:00", "2030-01-11T07:00+01:00"),
        ("22:00-07:00", "2030-01-11T06:59:59+01:00", "2030-01-11T07:00+01:00"),
        ("22:00-07:00", "2030-01-11T07:00:00+01:00", None),
        ("09:00-17:30", "2030-01-11T12:00:00+01:00", "2030-01-11T17:30+01:00"),
        ("22:00-07:00", "2030-03-30T23:00:00+01:00", "2030-03-31T07:00+02:00"),
        ("22:00-07:00", "2030-10-26T23:00:00+02:00", "2030-10-27T07:00+01:00"),
        ("22:00-02:30", "2030-03-30T23:00:00+01:00", "2030-03-31T03:00+02:00"),  # there is no 02:30
        ("22:00-02:30", "2030-10-27T02:10:00+01:00", "2030-10-27T02:30+01:00"),  # the second 02:10
    ],
)
def test_quiet_hours_follow_the_wall_clock(hours, now, end):
    found = quiet_until(hours, "Europe/Berlin", datetime.fromisoformat(now).timestamp())
    assert found == (end and datetime.fromisoformat(end).timestamp())


def test_with_no_time_zone_it_is_the_machines(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "Asia/Kolkata")
            time.tzset()
            assert quiet_until("05:00-06:00", None, 0) == 1800
    finally:
        time.tzset()
