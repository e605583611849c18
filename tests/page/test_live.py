"""An open page, while things change."""

from contextlib import closing
from urllib.parse import urlsplit

from backlog.nights import BLOCKED, RAILED, SCHEMA, add, work
from cluster.fleet import Fleet
from page.browsing import PHONE, button, card, expect
from remote.served import Served
from sample import spends, wait_for

NETWORK_ERRORS = "net::ERR_"


def test_a_night_and_its_round_are_followed_and_stopped(bare, new_tab):
    def gate(name):
        return f'until [ -e "$OUT/{name}" ]; do sleep .05; done; '

    worker = f"{spends(0.25)} echo first; {gate('more')} echo second; {gate('end')} touch made"
    bare.simple(worker, run=f"[ -e made ] || exit 0; echo checking; {gate('never')}")
    add(bare, "a")
    page = new_tab(Served(bare)).sign_in("runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    night = bare.start("work")
    page.get_by_role("link", name="Night of").click()
    expect(page.get_by_role("region", name="Status")).to_contain_text("$0.25")
    page.get_by_role("link", name="Round 1, a: Running").click()
    output = page.get_by_role("group", name="Output")
    expect(output).to_have_text("first")
    (bare.out / "more").touch()
    expect(output).to_have_text("first second")
    (bare.out / "end").touch()
    expect(output).to_have_text("checking")
    expect(page.get_by_role("region", name="Changes")).to_contain_text("made")
    button(page, "Stop the night").click()
    expect(page.get_by_role("region", name="Status")).to_contain_text("Stopped")
    wait_for(lambda: night.poll() == 2)


def test_a_refresh_moves_no_button_and_loses_nothing_that_was_begun(bare, new_tab):
    bare.simple(BLOCKED, **RAILED)
    add(bare, "a", "b", "c")
    work(bare, "--jobs", "1")
    page = new_tab(Served(bare), PHONE).sign_in()
    last = card(page, "Task c")
    last.get_by_text("Deny…").tap()
    last.get_by_label("Reason").fill("Half a thou")
    place, scroll = button(last, "Grant").bounding_box(), page.evaluate("scrollY")
    assert scroll > 0

    bare.json("grant", "a", SCHEMA)
    expect(card(page, "Task a")).to_contain_text("This no longer waits.")
    bare.json("add", "Task urgent", "--id", "urgent", "--priority", "1")
    work(bare)
    expect(button(card(page, "Task urgent"), "Grant")).to_be_attached()
    expect(button(card(page, "Task a"), "Grant")).to_be_attached()  # it has asked again
    assert (button(last, "Grant").bounding_box(), page.evaluate("scrollY")) == (place, scroll)
    expect(last.get_by_label("Reason")).to_be_focused()
    expect(last.get_by_label("Reason")).to_have_value("Half a thou")


def test_a_tap_on_a_button_that_has_just_replaced_another_decides_nothing(bare, new_tab):
    bare.simple(BLOCKED, **RAILED)
    add(bare, "a", "b")
    work(bare)
    page = new_tab(Served(bare)).sign_in()
    expect(button(page, "Grant")).to_have_count(2)
    # All in one turn of the browser's loop, so that a slow machine cannot outlast the moment.
    page.evaluate("""async () => {
        const { steadily } = await import("/page/js/steady.js");
        const [first, second] = document.querySelectorAll("button.primary");
        const { x, y } = second.getBoundingClientRect();
        steadily(() => (document.querySelector(".heading").style.marginBottom = `${y - first.getBoundingClientRect().y}px`));
        first.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1, clientX: x + 9, clientY: y + 9 }));
    }""")
    expect(page.get_by_text("nothing was decided")).to_be_visible()
    assert {each["decision"] for each in bare.json("exemptions")} == {"requested"}


def test_an_open_page_catches_up_after_a_restart_and_is_signed_out_when_revoked(bare, new_tab):
    bare.simple("true")
    add(bare, "before")
    served = Served(bare)
    tab = new_tab(served)
    tab.expects_failures(NETWORK_ERRORS, 401, 502)
    page = tab.sign_in("backlog")
    expect(page.get_by_text("Task before")).to_be_visible()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    served.process.kill()
    served.process.wait()
    expect(page.get_by_text("Connection lost")).to_be_visible()
    expect(page.get_by_text("Task before")).to_be_visible()

    # A proxy's answer, at which an EventSource gives up for good.
    with page.expect_response(lambda response: response.status == 502):
        page.route("**/v1/events", lambda route: route.fulfill(status=502), times=1)
    add(bare, "meanwhile")
    served.start("--port", str(urlsplit(served.url).port))
    expect(page.get_by_text("Task meanwhile")).to_be_visible()
    expect(page.get_by_text("Connection lost")).to_have_count(0)

    bare.json("devices", "--revoke", "tab")
    expect(page.get_by_label("Code")).to_be_visible()
    expect(page.get_by_text("Task before")).to_have_count(0)


def test_changes_do_not_pile_up_requests_and_a_hidden_tab_lets_go_of_its_stream(bare, new_tab):
    bare.simple("true")
    add(bare, "a")
    tab = new_tab(Served(bare))
    tab.page.add_init_script("""
        window.sources = [];
        window.EventSource = class extends EventSource { constructor(url) { super(url); sources.push(this); } };
    """)
    page, held = tab.sign_in("backlog"), []
    expect(page.get_by_text("Task a")).to_be_visible()
    page.route("**/v1/items?*", lambda route: held.append(route))
    page.evaluate("""async () => {
        for (let sent = 0; sent < 30; sent++) {
            sources[0].dispatchEvent(new Event("changed"));
            await new Promise((resolve) => setTimeout(resolve, 10));
        }
    }""")
    wait_for(lambda: page.evaluate("true") and held)  # Playwright hears of requests only while it is called
    assert len(held) == 1
    page.unroute("**/v1/items?*")

    def set_hidden(hidden):
        return page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
                return sources.filter((source) => source.readyState !== EventSource.CLOSED).length;
            }""",
            hidden,
        )

    assert set_hidden(True) == 0
    add(bare, "b")
    assert set_hidden(False) == 1
    expect(page.get_by_text("Task b")).to_be_visible()


def test_a_remote_round_shows_its_worker(bare, new_tab):
    bare.simple("echo said far away; touch made")
    add(bare, "a")
    with closing(Fleet(bare)) as fleet:
        fleet.start_server()
        fleet.worker("attic")
        fleet.work()
    page = new_tab(Served(bare)).sign_in("runs")
    page.get_by_role("link", name="Night of").click()
    page.get_by_role("link", name="on attic").click()
    expect(page.get_by_role("region", name="Changes")).to_contain_text("made")
    expect(page.get_by_text("on attic")).to_be_visible()
