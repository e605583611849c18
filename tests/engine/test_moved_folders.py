import pytest

FILES = {"db/schema": "", "db/dev.sqlite": "precious", "db/dumps/one": "also"}


@pytest.mark.parametrize("ignore", ["*.sqlite\ndumps/\n", "/db/*.sqlite\n/db/dumps/\n"])
@pytest.mark.parametrize("way_back", ["abort", "undo"])
def test_ignored_files_come_back_with_their_folder(bare, ignore, way_back):
    rails = {"forbidden_paths": ["db/"]} if way_back == "abort" else {}
    bare.simple("mv db store", files={**FILES, ".gitignore": ignore}, rails=rails)
    assert bare.run()["status"] == ("aborted" if rails else "verified")
    if not rails:
        bare.json("undo")
    assert {name: bare.read(name) for name in FILES} == FILES
    assert not (bare.root / "store").exists()


def test_those_at_the_top_come_back_too(bare):
    files = {"src/code": "", "data/dump": "precious", "notes.db": "mine"}
    bare.simple("mkdir app; mv src data notes.db app/", files={**files, ".gitignore": "/data/\n*.db\n"})
    bare.run()
    bare.json("undo")
    assert {name: bare.read(name) for name in files} == files
