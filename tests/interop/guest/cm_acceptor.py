"""Runs in a guest. It accepts every connection, with no QP, and answers every disconnection.

The stock servers stop at the first connection that fails.
"""

import ctypes
import itertools
import socket
import struct

PORT = 7471
RDMA_PS_TCP = 0x106
CONNECT_REQUEST, DISCONNECTED = 4, 10


class Event(ctypes.Structure):
    _fields_ = [("id", ctypes.c_void_p), ("listener", ctypes.c_void_p), ("kind", ctypes.c_int)]


def main() -> None:
    rdma = ctypes.CDLL("librdmacm.so.1")
    rdma.rdma_create_event_channel.restype = ctypes.c_void_p
    channel = ctypes.c_void_p(rdma.rdma_create_event_channel())
    listener, event = ctypes.c_void_p(), ctypes.POINTER(Event)()
    address = struct.pack("=H", socket.AF_INET) + struct.pack("!H12x", PORT)
    assert rdma.rdma_create_id(channel, ctypes.byref(listener), None, RDMA_PS_TCP) == 0
    assert rdma.rdma_bind_addr(listener, address) == 0 and rdma.rdma_listen(listener, 64) == 0
    qpns = itertools.count(0x100)
    while rdma.rdma_get_cm_event(channel, ctypes.byref(event)) == 0:
        connection, kind = ctypes.c_void_p(event.contents.id), event.contents.kind
        rdma.rdma_ack_cm_event(event)
        if kind == CONNECT_REQUEST:
            # A rdma_conn_param whose last field, the QPN, alone is set.
            rdma.rdma_accept(connection, struct.pack("=16xI4x", next(qpns)))
        elif kind == DISCONNECTED:
            rdma.rdma_disconnect(connection)


if __name__ == "__main__":
    main()
