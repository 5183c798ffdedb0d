"""Grid Engine: Son of Grid Engine, and its relatives from Sun, Univa and Altair."""
