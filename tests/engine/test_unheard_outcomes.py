import json

QUESTION = json.dumps({"outcome": "question", "question": "Which currency?"})


def test_a_question_that_a_stop_overtook_is_put_with_no_new_call(bare):
    bare.simple(f"[ $n = 1 ] && echo '{QUESTION}'; true")
    assert bare.run()["status"] == "blocked"
    journal = bare.journal
    *earlier, last = journal.read_text().splitlines()
    stopped = json.loads(last) | {"status": "halted", "cause": "signal"}  # as the salvage of a killed round ends it
    journal.write_text("\n".join([*earlier, json.dumps(stopped), ""]))
    assert bare.json("resume")["cause"] == "question"
    assert bare.calls("worker") == 1
    assert bare.json("resume", "--answer", "Euros.")["status"] == "verified"
