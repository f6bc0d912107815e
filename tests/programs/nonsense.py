"""A program that writes seeded nonsense to its device files, and prints the errors that it got.

No 64-bit word of it is an address of ours, so the answers cannot overwrite the interpreter.
"""

import ctypes
import errno
import os
import random
import struct

chance = random.Random(1)
errors = set()
answer = ctypes.create_string_buffer(8)
verbs = os.open("/dev/infiniband/uverbs0", os.O_RDWR)
channel = os.open("/dev/infiniband/rdma_cm", os.O_RDWR | os.O_NONBLOCK)
os.write(verbs, struct.pack("=IHHQ", 0, 4, 2, ctypes.addressof(answer)))  # It gets its context.
for _ in range(3000):
    words = chance.choices([0, 1, 2, 3, 0x106, 2**63 + 2**32 - 1], k=chance.randrange(40))
    body = struct.pack(f"={len(words)}Q", *words)
    device, size = chance.choice([(verbs, 2 + len(body) // 4), (channel, len(body))])
    code = chance.randrange(40)
    try:
        os.write(device, struct.pack("=IHH", code, size, 100) + body)
    except OSError as error:
        errors.add(errno.errorcode[error.errno])
print(*sorted(errors))
