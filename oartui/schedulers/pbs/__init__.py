"""PBS Pro and OpenPBS, Torque, and Moab."""
