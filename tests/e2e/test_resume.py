"""Journals, several GPUs, shards and merging, on the fake GPU."""

import json
import random
import resource
import time

from conftest import check_schema

SWEEP = ("--dims", "N=1:12", "--impl", "dawdles", "--iters", 1, "--rounds", 2, "--warmup", 0)
QUICK = ("--dims", "N=1:7", "--iters", 2, "--rounds", 2)


def essence(path):
    result = json.loads(path.read_text())
    check_schema(result)
    return result["complete"], [
        {key: value for key, value in row.items() if key != "card"} for row in result["rows"]
    ]


def test_a_sweep_killed_at_random_has_the_rows_of_an_unbroken_one(fake, tmp_path):
    fake(*SWEEP, "--json-out", "whole.json")
    flags = (*SWEEP, "--json-out", "broken.json", "--journal", "journal", "--resume")
    journal = tmp_path / "journal"
    journal.touch()
    chance = random.Random(1)
    for _ in range(8):
        lines = journal.read_text().count("\n")
        with fake.start(*flags) as process:
            # However slow the start is, the kill comes among the rows.
            while journal.read_text().count("\n") == lines and process.poll() is None:
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
    with journal.open("a") as file:
        file.write('{"kernel":"toy","sha')
    fake(*flags)
    assert essence(tmp_path / "broken.json") == essence(tmp_path / "whole.json")
    assert len(journal.read_text().splitlines()) == 1 + 12, "a row ran twice"
    assert not (tmp_path / "whole.json.journal").exists()


def test_a_journal_of_another_run_is_refused_and_kept(fake, tmp_path):
    flags = (*QUICK, "--journal", "journal")
    fake(*flags)
    journal = tmp_path / "journal"
    before = journal.read_text()
    assert "other settings" in fake.refusal(*flags, "--resume", "--seed", 1)
    assert "other rows" in fake.refusal(*flags, "--resume", "--cache", "warm")
    assert "other hardware" in fake.refusal(*flags, "--resume", env={"TOY_CARD": "Other"})
    rebuilt = tmp_path / "rebuilt"
    rebuilt.write_bytes(fake.path.read_bytes() + b"more")
    rebuilt.chmod(0o755)
    fake.path = rebuilt
    assert "another build" in fake.refusal(*flags, "--resume")
    assert journal.read_text() == before
    fake(*flags)
    fake(*flags, "--seed", 1)
    assert (tmp_path / "journal.old").read_text() == before
    assert (tmp_path / "journal.old.2").exists()


def test_a_full_disk_leaves_the_earlier_result_whole(fake, tmp_path):
    flags = (*QUICK, "--json-out", "out.json")
    fake(*flags)
    before = (tmp_path / "out.json").read_text()
    message = fake.refusal(*flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)))
    assert "cannot write out.json.journal: File too large" in message
    assert (tmp_path / "out.json").read_text() == before
    assert "0 rows are done" not in fake(*flags, "--resume").stderr
    assert "No space left on device" in fake.refusal(*QUICK, "--json-out", "/dev/full")


def test_several_cards_share_a_sweep_and_keep_its_order(fake):
    for devices in ("all", "1,0"):
        rows = fake.rows(*QUICK, "--device", devices)
        assert [row["dims"]["N"] for row in rows] == list(range(1, 8))
        assert {row["card"]["uuid"] for row in rows} == {"GPU-fake-0", "GPU-fake-1"}


def test_shards_merge_into_the_whole_sweep(fake, tmp_path):
    fake(*QUICK, "--json-out", "whole.json")
    for index in (1, 2, 3):
        fake(
            *QUICK, "--shard", f"{index}/3", "--json-out", f"{index}.json", env={"TOY_CARD": f"Card {index}"}
        )
    fake("merge", "3.json", "1.json", "2.json", "-o", "merged.json")
    assert essence(tmp_path / "merged.json") == essence(tmp_path / "whole.json")
    assert json.loads((tmp_path / "merged.json").read_text())["rows"][1]["card"]["name"] == "Card 2"

    assert "shard 2/3 is missing" in fake.refusal("merge", "1.json", "3.json")
    assert "shard 1/3 is doubled" in fake.refusal("merge", "1.json", "2.json", "3.json", "1.json")
    assert not json.loads(fake("merge", "1.json", "--allow-incomplete").stdout)["complete"]
    fake(*QUICK, "--seed", 5, "--shard", "2/3", "--json-out", "2.json")
    assert "not shards of one sweep" in fake.refusal("merge", "1.json", "2.json", "3.json")
    assert "from 1 to N" in fake.refusal("--shard", "0/3")
