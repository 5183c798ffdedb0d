"""The flags of `oarsub`."""

# Each spelling that a script may have, and the one that every version takes on the command line.
SPELLINGS = {
    "-l": "-l", "--resource": "-l", "-p": "-p", "--property": "-p", "-q": "-q", "--queue": "-q",
    "-t": "-t", "--type": "-t", "-n": "--name", "--name": "--name", "-d": "-d", "--directory": "-d",
    "-O": "-O", "--stdout": "-O", "-E": "-E", "--stderr": "-E", "-a": "-a", "--anterior": "-a", "--after": "-a",
    "-k": "-k", "--use-job-key": "-k", "-i": "-i", "--import-job-key-from-file": "-i",
    "-e": "-e", "--export-job-key-to-file": "-e", "-s": "-s", "--stagein": "-s",
    **{name: name for name in (
        "--project", "--notify", "--hold", "--checkpoint", "--signal", "--array", "--array-param-file",
        "--stagein-md5sum", "--import-job-key-inline-priv",
    )},
}  # fmt: skip
SWITCHES = ("--hold", "-k")
REPEATABLE = ("-l", "-t", "-a")

ON_THE_COMMAND_LINE = {
    **SPELLINGS,
    "-r": "-r", "--reservation": "-r", "-S": "-S", "--scanscript": "-S", "-I": "-I", "--interactive": "-I",
    **dict.fromkeys(("-J", "--json", "-X", "--xml", "-Y", "--yaml", "-D", "--dumper", "-v"), "-J"),
}  # fmt: skip
WITHOUT_VALUE = (*SWITCHES, "-S", "-I", "-J")
