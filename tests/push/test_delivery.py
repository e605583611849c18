import json
import shutil
import time
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from push.phones import PASSWORD, TOKEN, drained, pair, post, published, query, quiet_now, senders, trouble
from sample import wait_for

from nightrail.backlog.database import Connection
from nightrail.core.errors import NightrailError
from nightrail.journal.home import state_home
from nightrail.push import outbox, sender
from nightrail.push.announce import send_test
from nightrail.push.devices import Devices
from nightrail.push.links import set_page_url
from nightrail.push.message import Push


def held():
    wait_for(lambda: query(f"SELECT 1 FROM outbox WHERE due > {time.time() + 600}"))


def test_text_reaches_ntfy_as_it_was(topic):
    pair(topic)
    with Connection() as connection:
        set_page_url(connection, "https://desk.example/nr/")
    texts = ["café / 数据 🌙", "=?UTF-8?B?eA==?=", 'a\\nb, "c"; <b>']
    for text in texts:
        post(text, "alert", f"{text}\n{text}", critical=True)
    drained()
    pushes = published(topic)
    assert [(each["title"], each["message"]) for each in pushes] == [(text, f"{text}\n{text}") for text in texts]
    assert {(each["priority"], each["click"]) for each in pushes} == {(5, "https://desk.example/nr/#/inbox")}


def test_a_closed_topic_takes_each_form_of_credentials(ntfy, home):
    auth = urlsafe_b64encode(f"Bearer {TOKEN}".encode()).decode().rstrip("=")
    pair(f"http://owner:{quote(PASSWORD, safe='')}@{ntfy}/closed", "password")
    pair(f"http://:{TOKEN}@{ntfy}/closed", "token")
    pair(f"http://{TOKEN}@{ntfy}/closed/", "bare-token")
    pair(f"http://{ntfy}/closed?auth={auth}", "parameter")
    pair(f"http://{ntfy}/closed", "nobody")
    post()
    wait_for(lambda: len(query("SELECT 1 FROM outbox")) == 1 and trouble())
    assert len(published(f"http://{ntfy}/closed")) == 4
    assert list(trouble()) == ["nobody"] and "403" in trouble()["nobody"]


def test_in_quiet_hours_ntfy_schedules_all_but_alerts_and_tests(topic):
    quiet, end = quiet_now()
    device = pair(topic, **quiet)
    post("later", "request")
    post("now", "alert")
    with Connection() as connection:
        send_test(connection, device)
    drained()
    assert [each["title"] for each in published(topic)] == ["now", "nightrail: test"]
    later = published(topic, scheduled=True)[-1]
    assert later["title"] == "later" and end <= later["time"] <= end + 5


def test_a_delay_that_ntfy_refuses_is_waited_out_here(topic):
    hours = "-".join(time.strftime("%H:%M", time.gmtime(time.time() + shift)) for shift in (-3600, 5 * 3600))
    pair(topic, quiet_hours=hours, timezone="UTC")
    post()
    held()
    assert not trouble() and not published(topic, scheduled=True)


def test_of_the_reports_in_quiet_hours_only_the_last_goes_out(listener):
    pair(listener.url, **quiet_now()[0])
    for title in ("first", "second"):
        post(title, "report", series="night")
    held()
    pair(listener.url)
    drained()
    assert listener.titles == ["second"]


def test_apprise_sends_an_alert_at_once_and_the_rest_when_quiet_hours_end(listener):
    quiet, end = quiet_now()
    url = f"json://{listener.place}/hook"
    pair(url, **quiet)
    post("later", "request")
    post("now é", "alert", "a\nb")
    wait_for(lambda: query("SELECT due FROM outbox") == [(end,)])
    (first,) = (json.loads(each.body) for each in listener.requests)
    assert (first["title"], first["message"].split()) == ("now é", ["a", "b", "http://127.0.0.1:4747/#/inbox"])
    query("UPDATE outbox SET due = 0")  # the sender is still there to see it come due
    wait_for(lambda: query("SELECT due FROM outbox") == [(end,)])
    pair(url)
    drained()
    assert [json.loads(each.body)["title"] for each in listener.requests] == ["now é", "later"]


def test_a_failure_is_shown_and_retried_in_order(listener):
    listener.status = 503
    pair(listener.url)
    post("one")
    post("two")
    wait_for(trouble)
    assert trouble() == {"phone": "ntfy answered 503 Service Unavailable."}
    listener.status = 200
    drained()
    assert listener.titles == ["one", "two"] and len(listener.requests) <= 5 and not trouble()
    assert listener.requests[-1].path == "/behind/secret-topic"
    wait_for(lambda: not senders())


def test_retries_end_and_the_error_stays_until_the_url_changes(listen):
    dead, alive = listen(), listen()
    dead.close()
    pair(dead.url.replace("//", "//me:hunter2@"))
    post()
    query("UPDATE outbox SET expires = 0")
    drained()
    assert trouble() == {"phone": "cannot reach ntfy: Connection refused"}
    pair(alive.url)
    assert not trouble() and not query("SELECT 1 FROM outbox")


def test_a_push_that_is_refused_does_not_block_the_next(listener):
    listener.status = 400
    pair(listener.url)
    post("bad")
    drained()
    assert "400" in trouble()["phone"]
    listener.status = 200
    post("good")
    drained()
    assert listener.titles == ["good"] and not trouble()


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_loopback_needs_no_proxy_and_no_redirect_is_followed(listen, monkeypatch, scheme):
    service, proxy = listen(), listen()
    monkeypatch.setenv("http_proxy", f"http://{proxy.place}")
    service.status = 302
    pair(f"{scheme}://{service.place}/topic")
    post()
    wait_for(trouble)
    assert {each.path for each in service.requests} == {"/topic"} and not proxy.requests


def test_a_silent_service_holds_up_no_other_device(listen):
    silent, alive = listen(), listen()
    silent.open.clear()
    pair(silent.url, "a")
    pair(alive.url, "b")
    post("one")
    wait_for(lambda: silent.requests)
    post("two")
    wait_for(lambda: alive.titles == ["one", "two"], 10)
    assert len(silent.requests) == 1


def test_an_attempt_has_a_time_limit(listener, monkeypatch):
    listener.open.clear()
    monkeypatch.setattr(sender, "ATTEMPT_SECONDS", 1)
    pair(listener.url)
    with Connection() as connection:
        box = outbox.Outbox(connection, "phone")
        box.add(Push("ended", "title", "body", ("inbox",)))
        sender.attempt(box, box.next_due())
    assert "no answer" in trouble()["phone"]


def test_pushes_queued_side_by_side_arrive_once_each(listener):
    pair(listener.url)
    titles = [f"{number:02}" for number in range(24)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(post, titles))
    drained()
    assert sorted(listener.titles) == titles


def test_a_kick_sends_what_a_killed_sender_left(listener):
    listener.status = 503
    pair(listener.url)
    post("left")
    wait_for(trouble)
    for process in senders():
        process.kill()
    wait_for(lambda: not senders())
    listener.status = 200
    outbox.kick()
    drained()
    assert listener.titles == ["left"]


@pytest.mark.parametrize("how", ["revoked", "no URL", "no state"])
def test_a_sender_ends_with_its_reason_to_wait(listener, how):
    pair(listener.url, **quiet_now()[0])
    post(kind="report")
    held()
    assert senders()
    if how == "revoked":
        with Connection() as connection:
            Devices(connection).revoke("phone")
    elif how == "no URL":
        pair(None)
    else:
        shutil.rmtree(state_home())
    wait_for(lambda: not senders())
    assert not listener.requests and state_home().exists() == (how != "no state")


def test_a_test_push_needs_a_url(home):
    with Connection() as connection, pytest.raises(NightrailError, match="no push URL"):
        send_test(connection, pair(None))
