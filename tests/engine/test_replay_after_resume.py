import signal

import pytest
from sample import wait_for


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_writer_that_was_cut_off_and_resumed_replays_for_free(bare, how):
    bare.simple('echo $n >> work; [ $n = 2 ] || { touch "$OUT/half"; sleep 30; }')
    runner = bare.start("run")
    wait_for((bare.out / "half").exists)
    runner.send_signal(how)
    runner.wait()
    tree = bare.json("resume")["tree"]
    assert bare.json("replay")["tree"] == tree
    assert bare.calls("worker") == 2
