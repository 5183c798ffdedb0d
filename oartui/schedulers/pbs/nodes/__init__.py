"""The hosts of PBS Pro and Torque, and what is booked on them."""
