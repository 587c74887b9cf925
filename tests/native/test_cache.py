"""Compiled code is reused between processes, and never after its source has changed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import laso

MODULE = """
from laso._native.compiled import Compiled
from laso._native.lowering import jitable
from laso._native.storage import Struct

CONSTANT = {constant}

@jitable
def helper(value):
    return value {operator} CONSTANT

class Job(Struct):
    def __init__(self):
        self.value = 10

    def run(self):
        return helper(self.value)

print(Compiled(Job()).call("run"))
"""


def test_edits_are_seen_and_deleting_a_module_breaks_no_other(tmp_path):
    def run(name, **parts):
        if parts:
            (tmp_path / f"{name}.py").write_text(MODULE.format(**parts))
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", f"import {name}"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.stdout.strip(), "Compiling" in done.stderr

    assert run("one", constant=2, operator="+") == ("12", True)
    assert run("one") == ("12", False)
    assert run("one", constant=3, operator="+") == ("13", True)
    assert run("one", constant=3, operator="*") == ("30", True)
    assert run("two", constant=4, operator="-") == ("6", True)
    (tmp_path / "one.py").unlink()
    assert run("two") == ("6", False)


TWO_FUNCTIONS = (
    MODULE.format(constant=2, operator="+")
    + """
from laso._native.compiled import compile_function
print(compile_function(lambda value: 2 * helper(value))(1))
"""
)
ANOTHER_CPU = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+64bit"}


class Installation:
    """A copy of laso with an empty cache, for a user whose home folder cannot be made."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "laso/_native/__pycache__"
        skip = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(laso.__file__).parent, folder / "laso", ignore=skip)
        (folder / "job.py").write_text(TWO_FUNCTIONS)

    def python(self, *arguments, **settings):
        env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
        env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(self.folder / "job.py")) | settings
        command = [sys.executable, "-B", *arguments]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def run(self, **settings):
        """What the job says on standard error."""
        done = self.python("job.py", **settings)
        assert done.stdout.split() == ["12", "6"], done.stderr
        return done.stderr

    def files(self):
        return sorted(self.folder.rglob("*.nbc"))


@pytest.fixture
def installed(tmp_path):
    if sys.platform == "win32":
        pytest.skip("the user's cache folder cannot be moved")
    return Installation(tmp_path / "site")


def test_a_damaged_file_is_compiled_again_and_mended(installed):
    installed.run()
    first, second = installed.files()
    assert ".generic." not in first.name  # an ordinary first use is native
    first.write_bytes(first.read_bytes()[:-100])
    contents = bytearray(second.read_bytes())
    contents[1000] ^= 1
    second.write_bytes(contents)
    assert "Compiling" in installed.run()
    assert second.read_bytes() != contents
    assert installed.run() == ""


def test_with_nowhere_to_write_it_runs_and_says_so_once(installed):
    installed.cache.touch()  # a file in the folder's place stops even root
    (line,) = installed.run().splitlines()
    assert "NUMBA_CACHE_DIR" in line and "laso compile" in line
    assert installed.files() == []


def test_only_portable_code_serves_other_cpus_wherever_and_whenever_it_was_made(installed):
    assert "Compiling" in installed.run(**ANOTHER_CPU)
    assert "Compiling" in installed.run()
    shutil.rmtree(installed.cache)
    installed.run(NUMBA_CPU_NAME="generic")
    installed.folder = installed.folder.rename(installed.folder.with_name("moved"))
    for path in installed.folder.rglob("*"):
        os.utime(path, (0, 0))
        path.chmod(0o555)
    assert installed.run() == ""
    assert installed.run(NUMBA_CACHE_DIR="elsewhere", **ANOTHER_CPU) == ""
    assert len(installed.files()) == 2


def test_laso_compile_fails_if_it_cannot_keep_the_code(installed):
    installed.cache.touch()
    done = installed.python("-m", "laso", "compile")
    assert done.returncode == 1
    assert "set NUMBA_CACHE_DIR" in done.stderr and "Traceback" not in done.stderr


TAGGERS = """
import laso
words = [["Ada", "saw", "New", "York"], ["it", "fell"]]
tags = [["B-P", "O", "B-L", "I-L"], ["O"] * 2]
dicts = [[{"word": word, "size": len(word)} for word in sentence] for sentence in words]
for tagger, X in ((laso.Tagger("ner", epochs=3), words), (laso.FeatureTagger(epochs=3), dicts)):
    spans = tagger.fit(X, tags).predict_spans(X)[0]
    print([(*span[:3], round(span.confidence, 2)) for span in spans])
"""


def test_with_the_jit_off_the_taggers_learn_and_answer_the_same(installed, capsys):
    exec(TAGGERS, {})
    done = installed.python("-c", TAGGERS, NUMBA_DISABLE_JIT="1")
    assert (done.stdout, done.stderr) == (capsys.readouterr().out, "")
    assert "(2, 4, 'L'" in done.stdout
    assert installed.files() == []
