import gzip
import json
import select
import subprocess
import sys
import warnings

import pytest
import toy
from running import COMMAND, laso

from laso._cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    for name, size, seed in (("train", 200, 0), ("test", 20, 1)):
        (folder / name).write_text(toy.as_text(*toy.corpus(size, seed)), "utf-8")
    (folder / "words").write_text("dog\n")
    (folder / "no-pos").write_text("dog B-NP\n")
    (folder / "bad-tag").write_text("a D B-NP\ndog N NP\n")
    (folder / "conllu").write_text("# text = a\n1\ta\t_\tDET" + "\t_" * 6 + "\n")
    (folder / "outside").write_text("a O\n")
    (folder / "json").write_text('{"tokens": ["a", "dog"]}\n')
    (folder / "empty").write_text("\n")
    done = laso("train", "train", "-o", "model", "--dev", "test", cwd=folder)
    assert (done.returncode, done.stdout) == (0, "")
    assert "held-out F1 100.00" in done.stderr
    return folder


def test_tag_piped_into_score_equals_eval(folder):
    noisy = toy.as_text(*toy.corpus(30, seed=2, noise=0.3))
    tagged = laso("tag", "model", cwd=folder, text=noisy).stdout
    report = laso("score", cwd=folder, text=tagged).stdout
    assert report == laso("eval", "model", "-", cwd=folder, text=noisy).stdout.split("\nwrong")[0]
    figures = json.loads(laso("eval", "model", "-", "--json", cwd=folder, text=noisy).stdout)
    assert 50 < figures["f1"] < 100
    assert f"accuracy: {figures['accuracy']:6.2f}%" in report
    assert f"FB1: {figures['f1']:6.2f}\n" in report


def test_tag_keeps_every_line(folder):
    text = "-DOCSTART- -X-\n\n# id = 1\nthe\tD\n猫\tN\nsees\tV\n.\t.\n\n\n"
    tagged = "-DOCSTART- -X-\n\n# id = 1\nthe\tD\tB-NP\n猫\tN\tI-NP\nsees\tV\tB-VP\n.\t.\tO\n\n\n"
    assert laso("tag", "model", cwd=folder, text=text).stdout == tagged


def test_running_text_is_refused(folder):
    done = laso("tag", "model", cwd=folder, text="The dog ran home .\n")
    assert (done.returncode, done.stdout, "add --text" in done.stderr) == (1, "", True)


def test_the_joint_task_adds_two_columns(folder):
    laso("train", "train", "-o", "joint", "--task", "joint", cwd=folder)
    tagged = laso("tag", "joint", cwd=folder, text="the\ndog\nsees\n.\n").stdout
    assert tagged == "the D B-NP\ndog N I-NP\nsees V B-VP\n. . O\n"
    figures = json.loads(laso("eval", "joint", "test", "--json", cwd=folder).stdout)
    assert [figures[name] for name in ("pos_accuracy", "joint_accuracy", "f1")] == [100] * 3


def test_a_closed_pipe_ends_tagging_quietly(folder):
    (folder / "long").write_text(toy.as_text(*toy.corpus(9000)), "utf-8")
    command = [*COMMAND, "tag", "model", "long"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.close()
        assert run.stderr.read() == b""


def test_a_pipe_that_stays_open_is_answered(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "tag", "model"], cwd=folder, text=True, **pipes) as run:
        for _ in range(2):
            print("dog N\nsees V\n", file=run.stdin, flush=True)
            assert select.select([run.stdout], [], [], 120)[0]
            answer = [run.stdout.readline() for _ in range(3)]
            assert answer == ["dog N B-NP\n", "sees V B-VP\n", "\n"]


def test_a_gzip_pipe_is_read(folder):
    command, packed = [*COMMAND, "convert", "--to", "columns"], gzip.compress(b"word,tag\na,O\n")
    assert subprocess.check_output(command, input=packed) == b"a\tO\n\n"


def test_score_takes_plain_labels(folder):
    report = laso("score", cwd=folder, text="a NN NN\nb : VB\n").stdout
    assert report == "processed 2 tokens.\naccuracy:  50.00%\n"


def test_score_reproduces_conlleval(corpora):
    report = laso("score", "output.txt", cwd=corpora / "conlleval").stdout
    assert report == (corpora / "conlleval" / "result.txt").read_text()


@pytest.mark.parametrize(("update", "floor"), [("perceptron", 94.0), ("alma", 93.9)])
def test_conll2000_end_to_end(corpora, tmp_path, monkeypatch, update, floor):
    monkeypatch.setenv("LASO_DATA", str(corpora.resolve()))
    laso("train", "conll2000", "-o", "model", "--update", update, cwd=tmp_path)
    assert (
        json.loads(laso("eval", "model", "conll2000", "--json", cwd=tmp_path).stdout)["f1"] >= floor
    )


def test_demo(tmp_path):
    shown = laso("demo", cwd=tmp_path).stdout
    assert "[NP The new pilot] [VP has landed] [NP a heavy plane] [PP on]" in shown
    assert "model-labelled" in shown
    assert "laso train conll2000" in shown
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train missing -o out", "missing: No such file"),
        ("train empty -o out", "empty holds no tokens"),
        ("train words -o out", "words has no labels beside its input (1)"),
        ("train words -o out --task ner", "words, line 1: 1 column, but 2 are needed"),
        ("train bad-tag -o out", "bad-tag, line 2: 'NP' is not a span tag"),
        ("train train -o missing/out", "missing/out: cannot write here"),
        ("train train -o train", "train is an input"),
        ("train train -o out --beam 0", "beam must be at least 1"),
        ("train train -o out --dev no-pos", "no-pos, line 1: 1 column of input (1)"),
        ("train train -o -", "not to a pipe"),
        ("train missing -o missing/out", "missing/out: cannot write here"),
        ("train conllu -o out --task chunk", "or use --task pos"),
        ("train outside -o out", "outside holds no spans"),
        ("train train -o out --labels 4", "no column '4'; the columns are 1, 2, 3"),
        ("train train -o out --columns 1,3", "train has no labels beside its input (1,3)"),
        (
            "train train -o out --columns 1,3 --task chunk",
            "column 3 would be both read and predicted",
        ),
        ("train train -o out --beam 100000", "beam must be at most 1,000"),
        ("tag model json", "1 column of input (tokens), but the model reads word, pos"),
        ("tag model words --text", "--task joint"),
        ("tag model words --text --tokenizer nowhere:split", "is not a MODULE:FUNCTION"),
        ("tag model test -o test", "test is an input"),
        ("tag model test train", "need --output-dir"),
        ("tag model test --n-best 0", "--n-best must be at least 1"),
        ("tag model test --n-best 5000", "--n-best must be at most 1,000"),
        ("tag model test --n-best 2 --confidence", "choose one"),
        ("tag model test --trace out.png", ".html or .svg"),
        ("tag model test --trace missing/out.html", "cannot write here"),
        ("tag model test --trace a.html -o a.html", "would both write"),
        ("explain model words", "model reads word, pos"),
        ("train train -o model --from model", "model is an input"),
        ("train train -o out --from model --task pos", "has --task chunk"),
        ("train train -o out --from model --word-list words", "keeps its word lists"),
        ("train no-pos -o out --from model", "but the model reads 2"),
        ("convert test", "say what to write with --to"),
        ("tag train test", "train is not a laso model"),
        ("tag model words", "model reads word, pos"),
        ("tag model no-pos", "the last column holds tags"),
        ("eval model no-pos", "but the model reads 2"),
        ("score test", "test, line 1"),
        ("score test --encoding klingon", "not a known text encoding"),
    ],
)
def test_a_mistake_gives_one_message(folder, command, words, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["laso", *command.split()])
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    with pytest.raises(SystemExit) as stop:
        main()
    assert capsys.readouterr() == ("", "")
    assert words in stop.value.code
    assert len(stop.value.code.splitlines()) == 1


def test_help_imports_nothing_heavy():
    code = "import sys, click; from laso._cli import app; app.get_help(click.Context(app))\n"
    code += "print({'numpy', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_help_cuts_no_summary_short(tmp_path):
    listed = laso("--help", cwd=tmp_path).stdout.partition("Commands:")[2]
    assert "transcribe" in listed and "..." not in listed
