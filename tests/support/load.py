"""A program of known load and size, which keeps its pace on a busy machine by catching up."""

LOAD = """#!/usr/bin/python3
import mmap, os, sys, time
cores, megabytes, seconds = map(float, sys.argv[1:4])
held = bytearray(b"x") * int(megabytes * 2**20)
with open(f"cache.{os.getpid()}", "w+b") as file:  # 64 MB of page cache, which is no need
    os.unlink(file.name)
    file.write(bytes(64 << 20))
    file.flush()
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
sum(mapped[::4096])
if os.fork() == 0:  # it shares every page
    time.sleep(seconds)
    os._exit(0)
print("loaded", flush=True)
began, spent = time.monotonic(), time.process_time()
while time.monotonic() - began < seconds:
    if time.process_time() - spent > cores * (time.monotonic() - began):
        time.sleep(0.01)
"""
INTERPRETER_MEGABYTES = 4
