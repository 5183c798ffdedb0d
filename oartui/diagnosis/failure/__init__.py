"""Finding, in the end of a log, the lines that say why the job died."""
