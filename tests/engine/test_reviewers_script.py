from sample import FAIL, PASS


def test_a_writer_cannot_rewrite_the_script_that_reviews_it(bare):
    agents = {"worker": f'echo "{PASS}" > review.sh', "prover": {"adapter": "shell", "command": "sh review.sh"}}
    bare.setup(agents, checks=["true"], files={"review.sh": FAIL}, protect="tests")
    assert bare.run()["cause"] == "rail"
    assert bare.read("review.sh") == FAIL
