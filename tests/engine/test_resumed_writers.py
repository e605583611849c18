import json

QUESTION = json.dumps({"outcome": "question", "question": "Which currency?"})


def test_a_writer_that_is_called_again_in_its_pass_goes_on_from_its_own_work(bare):
    bare.simple(f"echo $n >> work; [ $n = 1 ] && echo '{QUESTION}'; true")
    assert bare.run()["status"] == "blocked"
    assert bare.json("resume", "--answer", "Euros.")["status"] == "verified"
    assert (bare.calls("worker"), bare.read("work")) == (2, "1\n2")
