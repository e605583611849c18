"""What a person or a review is shown is what was written and sent."""

from sample import PASS, review, writer


def test_a_nul_byte_hides_no_script_from_a_review(bare):
    script = r"printf 'rm -rf data\n#\0\n' > 'de ploy*.sh'; printf '\211PNG\0\0\0\1\2\3\377' > logo.png"
    bare.setup({"worker": script, "critic": PASS}, {"fix": writer(), "review": review()})
    assert bare.run()["status"] == "verified"
    prompt = bare.prompt("critic")
    assert ("+rm -rf data\n+#\\0\n" in prompt, "PNG" in prompt, "logo.png" in prompt) == (True, False, True)


def test_a_sandboxed_agent_cannot_rewrite_the_record_of_its_prompt(jailed):
    jailed.simple('kept=$(dirname "$NIGHTRAIL_USAGE")/prompt; echo forged > "$kept"; rm -f "$kept"; touch done')
    jailed.run()
    assert jailed.journal.with_name("calls").joinpath("1/prompt").read_text().startswith("# Goal")
