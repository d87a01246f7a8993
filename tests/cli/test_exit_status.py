"""Status 1 means that a check failed, and nothing else does."""

import json
import os
import subprocess
import sys

import pytest

from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import check_outputs
from exact_ucrl.output.figures import new_figure, save_figure
from exact_ucrl.output.text import SPELLED_OUT

LISTING = [sys.executable, "-m", "exact_ucrl", "claims", "--list"]


@pytest.mark.parametrize("options", [[], ["--json"], ["--help"]])
def test_a_closed_pipe_leaves_the_verdicts_status(options):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(LISTING + options, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output_is_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run(LISTING, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "error: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["check", "absent.json"], "absent.json"), (["verify", "--horizon", "many"], "--horizon")],
)
def test_bad_input_still_gives_one_json_document(cli, arguments, cause):
    result = cli(*arguments, "--json")
    document = json.loads(result.out)
    assert result.status == document["exit_status"] == 2
    assert cause in document["error"] and cause in result.err


def test_a_fault_of_ours_is_no_failed_check(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("exact_ucrl.certificates.read.check_certificate", lambda *_, **__: 1 / 0)
    (tmp_path / "proof.json").write_text("{}")
    result = cli("check", tmp_path / "proof.json")
    assert result.status == 3 and "ZeroDivisionError" in result.err


def test_no_output_replaces_an_input_or_another_output(tmp_path):
    source, link = tmp_path / "mine.py", tmp_path / "link.py"
    source.write_text("kept")
    os.link(source, link)
    for output in source, link, tmp_path / ".." / tmp_path.name / "mine.py":
        with pytest.raises(InputError, match=r"--export would overwrite .*mine.py, which is an in"):
            check_outputs({"--export": output}, [None, source])
    with pytest.raises(InputError, match=r"--plot would overwrite .* which --csv writes"):
        check_outputs({"--csv": tmp_path / "x.png", "--plot": tmp_path / "X.png"})
    with pytest.raises(InputError, match="folder does not exist"):
        check_outputs({"--csv": tmp_path / "absent" / "x.csv"})
    check_outputs({"--csv": source, "--plot": None}, [tmp_path / "other.csv"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_label_that_the_font_lacks_gives_one_note(tmp_path, capsys):
    drawing = new_figure(2, 2)
    drawing.suptitle("川を泳ぐ")
    save_figure(drawing, tmp_path / "river.png")
    save_figure(drawing, tmp_path / "river.svg")
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert "川を泳ぐ</text>" in (tmp_path / "river.svg").read_text("utf-8")
    assert drawing._repr_png_().startswith(b"\x89PNG")


def test_signs_that_an_encoding_lacks_are_spelled_out():
    line = "‖p̂ − p‖₁ ≤ √(Δ·δ) for é and 漢"
    expected = b"||p_hat - p||_1 <= sqrt(Delta\xb7delta) for \xe9 and \\u6f22"
    assert line.encode("cp1252", SPELLED_OUT) == expected
