"""What the stand-ins of pbs_standins.py run. Made up from manuals and source code; it imports little, to start fast."""

import marshal
import os
import sys
import time

OPTIONS = {
    "pbspro": {
        "qstat": "aeinpqrstwxu:fGHJMQEBW:T1F:D:",
        "qsub": "a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:P:q:r:R:S:u:v:VW:Xz",
        "qhold": "h:", "qrls": "h:", "qdel": "W:x", "qsig": "s:", "pbsnodes": "avF:", "pbs_rstat": "fFBS",
        "qselect": "HJt:u:x",
    },
    "torque": {
        "qstat": "aceE:filn1pqrstu:xGMQRBW:",
        "qsub": "a:A:b:c:C:d:D:e:EfF:hIj:k:K:l:L:m:M:nN:o:p:P:q:r:S:t:T:u:v:Vw:W:xXz",
        "qhold": "h:t:", "qrls": "h:t:", "qdel": "ab:m:pW:t:", "qsig": "as:", "pbsnodes": "alnx",
        "qselect": "u:",
    },
    "moab": {
        "showq": "bcgilnp:rR:u:vw:",
        "checkjob": "Al:n:q:r:v",
        "msub": "a:A:C:d:e:EF:hIj:k:Kl:m:M:N:o:p:q:r:S:t:u:v:VW:z",
        "mjobctl": "cCeh:m:N:n:p:q:rRsu:w:x", "canceljob": "",
    },
}  # fmt: skip
VERSIONS = {"pbspro": "pbs_version = 23.06.06", "torque": "Version: 6.1.2\nCommit: 0", "moab": "moab client 9.1.2"}
TIMES = ("ctime", "qtime", "mtime", "stime", "obittime", "estimated.start_time")
ATTRIBUTES = {
    "-m": "Mail_Points", "-M": "Mail_Users", "-A": "Account_Name", "-P": "project", "-r": "Rerunable", "-p": "Priority",
    "-a": "Execution_Time", "-j": "Join_Path", "-F": "job_arguments", "-d": "init_work_dir",
}  # fmt: skip
ONLY_IN_CHECKJOB = ("IWD", "OutputFile", "ErrorFile")


def main():
    path, program, *words = sys.argv[1:]
    with open(path, "r+b") as file:
        os.lockf(file.fileno(), os.F_LOCK, 0)
        state = marshal.loads(file.read())
        state["calls"].append([program, *words])
        try:
            sys.exit((Moab if state["flavour"] == "moab" else Qstat)(state, program).serve(words))
        finally:
            file.seek(0)
            file.write(marshal.dumps(state))


def as_text(job_id, fields):
    lines = [f"Job Id: {job_id}"]
    for name, value in fields.items():
        line = f"    {name} = {time.ctime(int(value)) if name in TIMES and value.isdigit() else value}"
        lines.append("\n\t".join(line[start : start + 78] for start in range(0, len(line), 78)))
    return "\n".join(lines) + "\n\n"


def as_xml(job_id, fields):
    elements = ""
    for name, value in fields.items():
        group, dot, leaf = name.rpartition(".")
        element = f"<{leaf}>{escaped(value)}</{leaf}>"
        elements += f"<{group}>{element}</{group}>" if dot else element
        elements = elements.replace(f"</{group}><{group}>", "")
    return f"<Job><Job_Id>{job_id}</Job_Id>{elements}</Job>"


def as_showq(jobs, sections=("active", "eligible", "blocked")):
    def section(job):
        usual = {"Running": "active", "Idle": "eligible", "Completed": "completed", "Removed": "completed"}
        return job.get("queue") or usual.get(job.get("State"), "blocked")

    def element(job_id, job):
        shown = (
            f'{name}="{escaped(value)}"' for name, value in job.items() if name not in (*ONLY_IN_CHECKJOB, "queue")
        )
        return f'<job JobID="{job_id}" {" ".join(shown)}></job>'

    parts = ((name, [element(i, job) for i, job in jobs.items() if section(job) == name]) for name in sections)
    queues = "".join(f'<queue count="{len(found)}" option="{name}">{"".join(found)}</queue>' for name, found in parts)
    return f'<Data><Object>queue</Object><cluster time="0"></cluster>{queues}</Data>\n'


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


class Command:
    def __init__(self, state, program):
        self.state, self.program, self.flavour, self.jobs = state, program, state["flavour"], state["jobs"]
        self.status, self.options, self.operands = 0, {}, []
        self.suffix = f".{state['server']}"
        self.short_name = state["server"].partition(".")[0]

    def serve(self, words):
        if words == ["--version"]:
            return print(VERSIONS[self.flavour], file=sys.stderr if self.flavour == "torque" else sys.stdout)
        self.words = words
        self.read_options(list(words))
        if self.state.get("down"):
            return self.outage()
        getattr(self, self.program)()
        return self.status

    def read_options(self, words):
        letters = OPTIONS[self.flavour][self.program]
        while words:
            word = words.pop(0)
            if not word.startswith("-"):
                self.operands.append(word)
            elif word == "--":
                self.options[word], words = words, []
            elif self.program == "qselect" and word.startswith("-tm.ge."):
                self.options["-t"] = [word.removeprefix("-tm.ge.")]
            elif word == "--xml" and self.flavour == "moab":
                self.options[word] = [""]
            elif len(word) == 2 and word[1] in letters and (f"{word[1]}:" not in letters or words):
                self.options.setdefault(word, []).append(words.pop(0) if f"{word[1]}:" in letters else "")
            else:
                self.usage()

    def usage(self):
        print(f"usage: {self.program} [options]", file=sys.stderr)
        sys.exit(2)

    def value(self, flag, default=None):
        return self.options.get(flag, [default])[-1]

    def fail(self, status, text):
        print(text, file=sys.stderr)
        self.status = status

    def members(self, job_id):
        """A job, or an array and its tasks."""
        number = job_id.removesuffix(self.suffix).removesuffix(f".{self.short_name}")
        is_array = number.endswith("[]") or self.flavour == "moab"
        return [i for i in self.jobs if i == number or (is_array and i.startswith(number.removesuffix("[]") + "["))]

    def new_job(self, array, script=None):
        """Its number, and the indexes of its tasks."""
        number = self.state.get("id_prefix", "") + str(100 + len(self.state["scripts"]))
        self.state["scripts"][number] = sys.stdin.read() if script is None else script
        indexes = []
        for part in array.partition("%")[0].strip("[]").split(",") if array else ():
            span, _, step = part.partition(":")
            indexes += range(int(span.split("-")[0]), int(span.split("-")[-1]) + 1, int(step or 1))
        return number, indexes


class Qstat(Command):
    def outage(self):
        self.fail(255, f"Connection refused\n{self.program}: cannot connect to server srv (errno=15010)")
        return self.status

    def unknown(self, job_id):
        words = "Unknown Job Id" if self.flavour == "pbspro" else "Unknown Job Id Error"
        self.fail(153, f"{self.program}: {words} {job_id if '.' in job_id else job_id + self.suffix}")

    def qstat(self):
        is_pro, user = self.flavour == "pbspro", self.value("-u")
        if "-B" in self.options:
            setup = "".join(f"    {name} = {value}\n" for name, value in self.state.get("setup", {}).items())
            return print(f"Server: {self.suffix[1:]}\n    server_state = Active\n{setup}")
        if "cache" in self.state and "QSCACHE_BYPASS" not in os.environ:
            return self.cached_qstat()
        return self.jobs_of(user, is_pro)

    def cached_qstat(self):
        os.environ["TZ"] = "MST7"
        time.tzset()
        self.state["calls"][-1][0] = "cached qstat"
        self.jobs = self.state["cache"]
        asked = self.operands
        self.operands = [i for i in asked if "[]" not in i and self.members(i)]
        if self.operands or not asked:
            self.jobs_of(self.value("-u"), True)
        for job_id in sorted(set(asked) - set(self.operands)):
            print(f"qstat: Unknown Job Id {job_id}{self.suffix}")
            self.status = 153
        if "QSCACHE_DEBUG" in os.environ and not self.state.get("quiet_cache"):
            print("\nCached at: Mon 02 Mar 2026 10:00:00 AM", file=sys.stderr)

    def qselect(self):
        if "-H" in self.options and self.state.get("no_history"):
            return self.fail(1, "qselect: PBS is not configured to maintain job history")
        since = time.mktime(time.strptime(self.value("-t"), "%Y%m%d%H%M.%S")) if "-t" in self.options else 0
        for job_id, job in self.jobs.items():
            if (
                job["Job_Owner"].startswith(self.value("-u", ""))
                and (self.flavour == "torque" or "[" not in job_id or "[]" in job_id)
                and (job["job_state"] == "F") == ("-H" in self.options)
                and ("-J" not in self.options or "[]" in job_id)
                and int(job["mtime"]) >= since
            ):
                print(job_id + self.suffix)
        return None

    def jobs_of(self, user, is_pro):
        if self.state.get("setup", {}).get("query_other_jobs") == "False":
            user = self.state["me"] if user in (None, self.state["me"]) else "nobody"
        is_selection = "-u" in self.options
        if "-Q" in self.options:
            queues = {"workq": "enabled = True", "closed": "enabled = False"}
            return print("".join(f"Queue: {name}\n    {line}\n\n" for name, line in queues.items()), end="")
        if "-f" not in self.options or (
            is_selection and (self.state.get("old") or (is_pro and "-w" not in self.options))
        ):
            return print("\nsrv:\nJob ID Username Queue\n------ -------- -----\n1.srv  someone  workq")
        if is_pro and "-x" in self.options and self.state.get("no_history"):
            return self.fail(0, "qstat: PBS is not configured to maintain job history")
        for job_id in self.operands or [None]:
            named = self.members(job_id) if job_id else list(self.jobs)
            is_over = {i for i in named if self.jobs[i]["job_state"] == "F"}
            shown = [
                (i + self.suffix, self.jobs[i])
                for i in named
                if ("-x" in self.options or i not in is_over)
                and ("-t" in self.options or "[" not in i or "[]" in i or job_id == i)
                and (not user or self.jobs[i]["Job_Owner"].startswith(f"{user}@"))
            ]
            if job_id and (not named or (is_over and self.state.get("no_history"))):
                self.unknown(job_id)
            elif job_id and is_over and not shown:
                self.fail(35, f"qstat: {job_id} Job has finished, use -x or -H to obtain historical job information")
            elif shown and not is_pro and "-x" in self.options:
                print(f"<Data>{''.join(as_xml(*job) for job in shown)}</Data>")
            else:
                print("".join(as_text(*job) for job in shown), end="")
        return None

    def node(self, name):
        jobs = [i for i, job in self.jobs.items() if job["job_state"] == "R" and job["exec_host"].startswith(name)]
        slots = [(i + self.suffix, slot) for i in jobs for slot in range(4 if name == "n1" else 1)]
        state = "offline" if name == "n3" else "job-exclusive" if len(slots) == 4 else "free"
        if self.flavour == "pbspro":
            return {
                "state": "sleep" if name == "n4" else state, "queue": "workq",
                "comment": "new disk" if name == "n3" else "", "jobs": [f"{i}/{slot}" for i, slot in slots],
                "resources_available": {"host": name, "ncpus": 4, "mem": "8gb"},
                "resources_assigned": {"ncpus": len(slots)},
            }  # fmt: skip
        return {
            "state": "down" if name == "n4" else state, "power_state": "Hibernate" if name == "n4" else "Running",
            "np": 4, "properties": "workq", "note": "new disk" if name == "n3" else "",
            "jobs": [f"{slot}/{i}" for i, slot in slots], "status": "state=free,physmem=8388608kb",
        }  # fmt: skip

    def pbsnodes(self):
        nodes = {name: self.node(name) for name in ("n1", "n2", "n3", "n4")}
        if "-F" in self.options:
            import json

            document = {"pbs_server": self.short_name, "nodes": nodes}
            return self.usage() if self.state.get("old") else print(json.dumps(document))
        for name, fields in nodes.items():
            print(name)
            for key, value in fields.items():
                if isinstance(value, dict):
                    print("\n".join(f"     {key}.{leaf} = {amount}" for leaf, amount in value.items()))
                elif value:
                    print(f"     {key} = {', '.join(value) if isinstance(value, list) else value}")
            print()
        return None

    def pbs_rstat(self):
        start, end = (time.ctime(time.time() + hours * 3600) for hours in (2, 3))
        print(f"Resv ID: R7{self.suffix}\nReserve_Name = NULL\nReserve_Owner = bob@login\nreserve_start = {start}")
        print(f"reserve_end = {end}\nresv_nodes = (n2[0]:ncpus=2+n2[1]:ncpus=2)\n")

    def change(self, update):
        for job_id in self.operands:
            jobs = [self.jobs[i] for i in self.members(job_id)]
            is_task = "[" in job_id and "[]" not in job_id
            if not jobs:
                self.unknown(job_id)
            elif not jobs[0]["Job_Owner"].startswith(self.state["me"] + "@"):
                self.fail(159, f"{self.program}: Unauthorized Request  {job_id}{self.suffix}")
            elif is_task and self.flavour == "pbspro" and self.program in ("qhold", "qrls"):
                self.fail(168, f"{self.program}: Request invalid for state of job {job_id}{self.suffix}")
            else:
                for job in jobs:
                    job.update(update(job["job_state"]))

    def qhold(self):
        self.change(lambda letter: {"Hold_Types": "u", "job_state": "H" if letter == "Q" else letter})

    def qrls(self):
        self.change(lambda letter: {"Hold_Types": "n", "job_state": "Q" if letter == "H" else letter})

    def qdel(self):
        pro = {"job_state": "F", "substate": "91"}
        self.change(lambda letter: pro if self.flavour == "pbspro" else {"job_state": "C", "exit_status": "271"})

    def qsig(self):
        self.change(lambda letter: {})

    def read_script(self):
        """With its directives, which the command line outranks."""
        import shlex

        if "--" in self.options:
            return f"#!/bin/sh\nexec {shlex.join(self.options['--'])}\n"
        with open(self.operands[0] if self.operands else 0) as file:
            script = file.read()
        given, self.options = self.options, {}
        for line in script.splitlines():
            if line.startswith("#PBS"):
                self.read_options(shlex.split(line)[1:])
            elif line.strip() and not line.startswith("#"):
                break
        for flag, values in given.items():
            self.options[flag] = self.options.get(flag, []) + values
        return script

    def attributes(self):
        """What the options come to in a job's record."""
        import re

        is_pro = self.flavour == "pbspro"
        fields = {name: self.value(flag) for flag, name in ATTRIBUTES.items() if flag in self.options}
        fields["Submit_arguments" if is_pro else "submit_args"] = " ".join(self.words)
        for flag, prefix in (("-l", "Resource_List."), ("-W", "")):
            for item in filter(None, ",".join(self.options.get(flag, [])).split(",")):
                fields[prefix + item.partition("=")[0]] = item.partition("=")[2]
        if throttle := self.value("-J" if is_pro else "-t", "").partition("%")[2]:
            fields["max_run_subjobs"] = throttle
        for name, words in (
            (("executable", slice(1)), ("argument_list", slice(1, None))) if "--" in self.options else ()
        ):
            tagged = (
                f"<jsdl-hpcpa:Argument>{escaped(word)}</jsdl-hpcpa:Argument>" for word in self.options["--"][words]
            )
            fields[name] = "".join(tagged)
        passed = {name: value for name, value in os.environ.items() if "-V" in self.options and "\n" not in value}
        for entry in re.findall("(?:'[^']*'|[^,])+", ",".join(self.options.get("-v", [])[-1 if is_pro else 0 :])):
            name, equals, value = entry.partition("=")
            passed[name] = value.strip("'") if equals else os.environ.get(name, "")
        passed["PBS_O_WORKDIR"] = os.getcwd()
        listed = (f"{name}={value}".replace(",", "\\," if is_pro else ",") for name, value in sorted(passed.items()))
        fields["Variable_List"] = ",".join(listed)
        return fields

    def qsub(self):
        is_pro = self.flavour == "pbspro"
        script = self.read_script()
        if "-d" in self.options:
            self.options["-d"] = [os.path.abspath(self.value("-d"))]
        if self.value("-q", "workq") != "workq":
            return self.fail(170 if is_pro else 172, "qsub: Unknown queue")
        array = self.value("-J" if is_pro else "-t")
        number, indexes = self.new_job(array, script)
        if is_pro and array and ("," in array or len(indexes) < 2):
            return self.fail(2, "qsub: illegal -J value")
        name = self.value("-N", os.path.basename(self.operands[0]) if self.operands else "STDIN")
        now, is_held = str(int(time.time())), "-h" in self.options
        for index in [*([""] if is_pro else []), *indexes] if array else [None]:
            tail = "" if index is None else ".^array_index^" if is_pro else f"-{index}"
            self.jobs[number if index is None else f"{number}[{index}]"] = self.state["usual"] | {
                "Job_Name": name, "ctime": now, "qtime": now,
                "job_state": "H" if is_held else "Q", "Hold_Types": "u" if is_held else "n",
                "Output_Path": "login:" + os.path.abspath(self.value("-o", f"{name}.o{number}{tail}")),
            } | self.attributes()  # fmt: skip
        return print(f"{number}{'[]' if array else ''}{self.suffix}")


class Moab(Command):
    def outage(self):
        self.fail(1, "ERROR:  connection refused - no service listening at srv:42559")
        return self.status

    def showq(self):
        if "--xml" not in self.options:
            return print("\nactive jobs------------------------")
        if "-c" in self.options and self.state.get("no_history"):
            return self.fail(1, "ERROR:  user is not authorized to run this command")
        user = self.value("-w", "").removeprefix("user=")
        jobs = {
            i if "-v" in self.options or "[" not in i else i.partition("[")[0] + "(3)": job
            for i, job in self.jobs.items()
            if user in ("", job["User"]) and not (self.state.get("stale") and len(i.partition("[")[0]) > 2)
        }
        return print(as_showq(jobs, ["completed"]) if "-c" in self.options else as_showq(jobs), end="")

    def own(self, job_id):
        jobs = [self.jobs[i] for i in self.members(job_id)]
        if not jobs:
            self.fail(1, f"ERROR:  invalid job specified ({job_id})")
        elif jobs[0]["User"] != self.state["me"]:
            self.fail(1, f"ERROR:  user is not authorized to access job {job_id}")
            return []
        return jobs

    def only_operand(self):
        return self.operands[0] if len(self.operands) == 1 else self.usage()

    def checkjob(self):
        job_id = self.only_operand()
        for job in self.own(job_id)[:1]:
            print(f"job {job_id}\n\nAName: {job['JobName']}\nState: {job['State']} ")
            if "CompletionCode" in job:
                print(f"Completion Code: {job['CompletionCode']}  Time: Fri Jun 10 15:35:08")
            print(f"Creds:  user:{job['User']}  group:lab  class:{job['Class']}\nWallTime:   00:00:00 of 1:00:00\n")
            if job_id not in self.jobs:
                print(f"Job Array Info:\n  Name: {job_id}")
            for name in ONLY_IN_CHECKJOB if "-v" in self.options else ():
                print(f"{name}:    {job[name]}" if name in job else "")
            print("EnvVariables:   TOKEN=hush")

    def mjobctl(self):
        job_id = self.only_operand()
        change = {"Idle": "UserHold"} if "-h" in self.options else {"UserHold": "Idle"} if "-u" in self.options else {}
        for job in self.own(job_id):
            job["State"] = change.get(job["State"], job["State"])
            print(f"holds modified for job {job_id}")

    def canceljob(self):
        for job_id in self.operands:
            for job in self.own(job_id):
                job.update(State="Removed", CompletionCode="CNCLD", CompletionTime=str(int(time.time())))
                print(f"\njob '{job_id}' cancelled\n")

    def msub(self):
        if self.value("-q", "workq") != "workq":
            return self.fail(1, "ERROR:  Unknown queue")
        number, indexes = self.new_job(self.value("-t"))
        name = self.value("-N", "STDIN")
        for index in indexes or [None]:
            log = self.value("-o", f"{name}.o{number}{'' if index is None else f'-{index}'}")
            self.jobs[number if index is None else f"{number}[{index}]"] = self.state["usual"] | {
                "JobName": name, "SubmissionTime": str(int(time.time())), "IWD": os.getcwd(),
                "State": "UserHold" if "-h" in self.options else "Idle", "OutputFile": os.path.abspath(log),
            }  # fmt: skip
        return print(f"\n{number}")
