import os
import shutil
import subprocess

import pytest

from tests.support.terminal import Terminal, environment, run_oartui


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("su", "submit"),
        ("--scheduler sl", "slurm"),
        ("--demo submit --wal", "--walltime"),
        ("logs --j", ""),
        ("logs --stderr --rea", "--read-only"),
    ],
)
def test_bash_completes(typed, offered):
    words = f"COMP_WORDS=(oartui {typed}); COMP_CWORD={len(typed.split())}"
    script = f"{run_oartui('completion', 'bash').stdout}{words}; _shtab_oartui; echo ${{COMPREPLY[@]}}"

    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered


@pytest.mark.skipif(not shutil.which("zsh") and not os.environ.get("CI"), reason="zsh is not installed")
def test_zsh_completes(tmp_path):
    (tmp_path / "script").write_text(run_oartui("completion", "zsh").stdout)
    with Terminal(["zsh", "-f"], cwd=tmp_path, env=environment(HOME=str(tmp_path))) as terminal:
        terminal.press("source ./script; echo loaded $((1+1))", "enter")
        terminal.shows("loaded 2")
        terminal.press("oartui subm", "tab", "--wal", "tab")

        terminal.shows("oartui submit --walltime")


def test_a_typo_in_the_settings_does_not_break_completion(tmp_path):
    (tmp_path / "config.toml").write_text('them = "dark"')

    done = run_oartui("--config", tmp_path / "config.toml", "completion", "bash")

    assert "complete " in done.stdout and done.stderr == ""


@pytest.mark.skipif(not shutil.which("fish") and not os.environ.get("CI"), reason="fish is not installed")
def test_fish_completes():
    script = run_oartui("completion", "fish").stdout + "complete -C 'oartui submit --wal'"

    assert subprocess.check_output(["fish", "-Nc", script], text=True).split()[0] == "--walltime"


def test_bash_completes_the_name_of_a_script(tmp_path):
    (tmp_path / "train.sh").touch()
    typed = "COMP_WORDS=(oartui submit --cores 2 tra); COMP_CWORD=4; _shtab_oartui; echo ${COMPREPLY[@]}"

    offered = subprocess.check_output(["bash", "-c", run_oartui("completion", "bash").stdout + typed], cwd=tmp_path)

    assert offered.split() == [b"train.sh"]
