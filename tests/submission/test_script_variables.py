"""Which variables a script takes from its environment, and which of those a user is asked for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.submission.environment import variables_in
from oartui.submission.site_variables import set_by_the_user
from oartui.transport.local import LocalTransport


@pytest.fixture
def asked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def asked(text):
        transport = LocalTransport()
        found = variables_in(text, str(tmp_path), transport)
        return set_by_the_user([name for name in found.inputs if name in found.read], found.modules, transport)

    return asked


@pytest.mark.parametrize(
    "text",
    [
        "fit --lr $LR",
        'fit --lr "${LR:-0.001}"',
        "LR=${LR:-0.001}; fit $LR",
        "export LR=$LR",
        ': "${LR:=1}"',
        'if [ -z "$LR" ]; then LR=1; fi',
        "echo $LR; LR=1",
        "LR=1 first; second $LR",
        "echo $((LR * 2))",
        "cat <<END\n$LR\nEND",
        "main() { LR=${LR:-1}; fit $LR; }; main",
        "last() { echo $LR; }; trap last EXIT",
        "srun bash -lc 'fit $LR'",
        "printenv LR",
        "module load python/3.11\nfit $LR",
        "source venv/bin/activate\nfit $LR",
        "#!/usr/bin/python3\nimport os\nprint(os.environ.get('LR', 1), '$NO')",
        "#!/bin/tcsh\nset n = 1\nsetenv M 2\nfit $n $M $LR",
    ],
)
def test_a_variable_that_the_script_does_not_set_is_asked_for(asked, text):
    assert asked(text) == ["LR"]


@pytest.mark.parametrize(
    "text",
    [
        'cd $HOME; echo $USER $PWD $RANDOM $1 "$@" $? $$ $# ${BASH_SOURCE[0]} $_',
        "cp $SCRATCH/a $WORK $TMPDIR $VSC_DATA",
        "echo $SLURM_JOB_ID $PBS_O_WORKDIR $SGE_TASK_ID $NSLOTS $OAR_NODEFILE $OARTUI_TASK $CUDA_VISIBLE_DEVICES",
        "export PYTHONPATH=$PYTHONPATH:. PATH=$CONDA_PREFIX/bin:$PATH",
        "module load picard/2 FFTW\njava -jar $PICARD $FFTW_DIR $EBROOTGCC $MPI_HOME",
        'a=1; declare -i b; export "c=3"; d[0]=4; echo $a $b $c ${d[0]}',
        "for f in *; do echo $f; done; for ((i = 0; i < 3; i++)); do echo $i; done",
        "while read -r a b; do echo $a $b; done < list; mapfile -t rows < list; echo ${rows[0]}",
        "while getopts l: flag; do case $flag in l) lr=$OPTARG;; esac; done; echo ${lr:-1}",
        'FLAGS="$FLAGS -g"; n=$((n + 1)); ((k++)); all+=(x); echo $n $k ${all[@]}',
        "show() { echo $name; }; name=x; show",
        "# $LR\necho '$LR' \\$LR; awk '{print $NF}'; cat <<'END'\n$LR\nEND",
        "n=7\nif [$n -lt 7 ]\nthen\nlast=00${n:(-1)}\necho $last\nfi\nfile=${n}_1\necho $file",
        "LR=1 bash -c 'fit $LR'",
    ],
)
def test_an_ordinary_script_raises_no_question(asked, text):
    assert asked(text) == []


def test_files_that_the_script_sources_or_calls_are_followed(asked, tmp_path):
    (tmp_path / "settings.sh").write_text("OUT=results\nSEED=${SEED:-0}\n. ./settings.sh\n")
    (tmp_path / "inner.sh").write_text("fit $LR $OUT\n")

    assert asked('source "$(dirname "$0")/settings.sh"\nsrun bash $SLURM_SUBMIT_DIR/inner.sh $OUT') == ["SEED", "LR"]


def test_what_a_profile_sets_is_not_asked_for_but_what_was_exported_by_hand_is(asked, tmp_path, monkeypatch):
    (tmp_path / ".bashrc").write_text("export CORPUS=/data\n")
    monkeypatch.setenv("CORPUS", "/data")
    monkeypatch.setenv("LR", "0.3")

    assert asked("fit $CORPUS $LR") == ["LR"]


PIECES = [
    "$A",
    "${B:-",
    "}",
    "$(",
    ")",
    "'",
    '"',
    "\n",
    " ",
    "if ",
    "fi",
    "A=",
    "<<E\n",
    "f() {",
    "bash -c ",
    "é",
    "\udcff",
]


@given(st.lists(st.sampled_from([*PIECES, "export ", "source ", "for ", "((", "\0", "cd ", "#!"])).map("".join))
def test_any_text_gives_only_names_that_it_holds(text):
    assert all(name in text for name in variables_in(text, "/nowhere", LocalTransport()).read)


def test_nothing_in_a_script_is_run(asked, tmp_path):
    asked(f"source $(touch {tmp_path}/ran); A=`touch {tmp_path}/ran`; touch {tmp_path}/ran")

    assert not (tmp_path / "ran").exists()
