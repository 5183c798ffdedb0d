"""`--demo`: real example jobs on this machine, in a temporary folder."""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from oartui.cluster.cluster import Cluster
from oartui.model.spec import JobSpec
from oartui.schedulers.registry import scheduler_class
from oartui.settings.values import THIS_MACHINE, Settings, ShellSettings
from oartui.transport.local import LocalTransport

_SCRIPTS = {
    "train.sh": r"""
printf '\033[1mtraining\033[0m on %s\n' "$(uname -n)"
for epoch in 1 2 3 4 5 6; do
    bar='' rest='                    '
    for step in $(seq 20); do
        bar="$bar█" rest="${rest# }"
        printf '\repoch %d/6 %3d%%|%s%s| %d/20' "$epoch" $((step * 5)) "$bar" "$rest" "$step"
        sleep 1
    done
    printf '\r\033[Kepoch %d/6 \033[32mdone\033[0m, loss 0.%03d\n' "$epoch" $((900 / (epoch + 1)))
done
""",
    "sweep.sh": r"""
echo "task $OARTUI_TASK: learning rate 0.0$OARTUI_TASK"
sleep $((2 + OARTUI_TASK))
if [ "$OARTUI_TASK" = 2 ]; then
    echo "ValueError: the loss is NaN at step 412" >&2
    exit 1
fi
echo "accuracy 0.$((80 + OARTUI_TASK))"
""",
}


class Demo:
    def __init__(self, settings: Settings, read_only: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="oartui-demo-"))
        # The examples only sleep, so the number of cores does not matter.
        settings = replace(settings, shell=ShellSettings(slots=4))
        transport = LocalTransport(settings.timeout, self.folder / "state", cwd=str(self.folder))
        settings = replace(settings, read_only=read_only or settings.read_only)
        self.cluster = Cluster(scheduler_class(THIS_MACHINE)(transport, settings))
        try:
            self._submit_examples(Cluster(scheduler_class(THIS_MACHINE)(transport, replace(settings, read_only=False))))
        except BaseException:
            self.remove()
            raise

    def _submit_examples(self, cluster: Cluster) -> None:
        for name, text in _SCRIPTS.items():
            cluster.transport.write_script(str(self.folder / name), f"#!/bin/sh{text}".encode())
        cluster.on_warning = lambda message: None
        [train] = cluster.submit(JobSpec(name="train", script="train.sh", walltime="10m"))
        cluster.submit(JobSpec(name="prepare", command="echo '12,000 samples ready'", walltime="5m"))
        cluster.submit(JobSpec(name="evaluate", command="echo 'accuracy 0.93'", after=[train], walltime="5m"))
        cluster.submit(JobSpec(name="report", command="echo 'report written'; sleep 20", hold=True, walltime="5m"))
        cluster.submit(JobSpec(name="sweep", script="sweep.sh", array=12, cores=1, walltime="2m"))

    def remove(self) -> None:
        """The jobs end when their state folder goes. One may slip in a last file meanwhile."""
        for _ in range(4):
            shutil.rmtree(self.folder, ignore_errors=True)
            if not self.folder.exists():
                break
            time.sleep(0.1)
