"""Fair share from `sshare`, and limits from the controller's own tables, which spell them `ALLOWED(USED)`."""

import re
from collections.abc import Collection, Iterator

from oartui.model.sizes import MIB
from oartui.model.standing import Limit

WALLTIME_MINUTES = "minutes of walltime"
SHARE_COMMAND = ("sshare", "-U", "-P", "-n", "-o", "Account,FairShare")
_AMOUNT = re.compile(r"([0-9]{1,18})(?:\(([0-9]{1,18}(?:\.[0-9]+)?)\))?")
_RESOURCES = {"cpu": "cores", "mem": "MB of memory", "node": "nodes", "gres/gpu": "GPUs"}
_COUNTS = {"Jobs": "running jobs", "SubmitJobs": "submitted jobs", "Wall": WALLTIME_MINUTES}
_FIELD = re.compile(r"(?:Grp|Max)(Jobs|SubmitJobs|Wall|TRES|TRESMins|TRESRunMins)(P[UAJN])?=(\S+)")
_FOR_WHOM = {"PU": ", per user", "PA": ", per account", "PJ": ", per job", "PN": ", per node of a job"}
_OWN_PART = re.compile(r"(\S+)=\{([^}]*)\}")


def limits_command(user: str) -> list[str]:
    return ["scontrol", "-o", "show", "assoc_mgr", "flags=qos,assoc", f"users={user}"]


def parse_shares(text: str) -> dict[str, float] | None:
    """Without fair share, sshare prints zeros."""
    rows = re.findall(r"^ *([^|\s]+)\|([01](?:\.[0-9]+)?)$", text, re.MULTILINE)
    shares = {account: float(share) for account, share in rows}
    return shares if any(shares.values()) else None


def parse_limits(text: str, user: str, allowed_qos: Collection[str] = ()) -> list[Limit]:
    """Those that are set and bind this user. Each `holds` `qos:NAME`, `account:NAME` or `user:ACCOUNT`."""
    found = re.search(rf" UserName={re.escape(user)}\(([0-9]+)\)", text)
    uid = found[1] if found else None
    accounts = set(re.findall(rf" Account=(\S+) UserName={re.escape(user)}\(", text))
    limits: list[Limit] = []
    for line in text.splitlines():
        if association := re.match(r"ClusterName=\S* Account=(\S+) UserName=([^\s(]*)", line):
            account, owner = association.groups()
            if owner == user:
                limits += _limits_in(line, f"you in account {account}", f"user:{account}")
            elif not owner:  # its limits on each user are listed again under the user
                limits += _limits_in(line.partition(" MaxJobs=")[0], f"account {account}", f"account:{account}")
        elif (qos := re.match(r"QOS=([^\s(]+)", line)) and (not allowed_qos or qos[1] in allowed_qos):
            own = [part for name, part in _OWN_PART.findall(line) if name in (uid, f"{user}({uid})", *accounts)]
            limits += _limits_in(" ".join([_OWN_PART.sub("", line), *own]), f"QOS {qos[1]}", f"qos:{qos[1]}")
    return list(dict.fromkeys(limits))


def _limits_in(text: str, scope: str, holds: str) -> Iterator[Limit]:
    for kind, for_whom, value in _FIELD.findall(text):
        for name, amount in _amounts(kind, value):
            if figures := _AMOUNT.fullmatch(amount):
                used = float(figures[2]) if figures[2] else None
                yield Limit(scope + _FOR_WHOM.get(for_whom, ""), name, used, int(figures[1]), holds)


def _amounts(kind: str, value: str) -> Iterator[tuple[str, str]]:
    if kind in _COUNTS:
        yield _COUNTS[kind], value
        return
    for resource, _, amount in (item.partition("=") for item in value.split(",")):
        name = _RESOURCES.get(resource, resource.removeprefix("gres/"))
        endings = {"TRESMins": " × minutes", "TRESRunMins": " × minutes still to run"}
        yield name + endings.get(kind, ""), amount


def exceeded(
    limit: Limit, nodes: int, cores: int, gpus: int, memory: int, seconds: float, *, beside_others: bool
) -> bool:
    """Whether a job with those totals is over the limit: by itself, or beside what counts already."""
    asked = {
        "running jobs": 1,
        "nodes": nodes,
        "cores": cores,
        "GPUs": gpus,
        "MB of memory": memory / MIB,
        WALLTIME_MINUTES: seconds / 60 if limit.used is None else 0,
    }.get(limit.name, 0)
    if limit.scope.endswith(_FOR_WHOM["PN"]):
        asked /= nodes
    return asked > 0 and asked + (limit.used or 0) * beside_others > limit.allowed
