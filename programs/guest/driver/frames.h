// What the driver in a guest and the relay in `weft` say to each other over a byte stream. The
// driver is built from the sources that come with `weft`, so structs cross it as they are.
//
// Each frame is a weft_header and a body. The guest makes one call at a time, and a WEFT_REPLY
// answers it. Messages do not cross the stream: the host reads and writes the guest's memory.
#pragma once

#include <linux/types.h>
#include <rdma/ib_user_verbs.h>

// NOLINTBEGIN(readability-identifier-naming): this file is C, with the kernel's kind of names.

enum {
  WEFT_PAGE_SIZE = 4096,
  WEFT_MAD_SIZE = 256,
  WEFT_MOST_PORTS = 8,
  WEFT_GIDS = 8,
  WEFT_P_KEYS = 64,
  WEFT_LONGEST_BODY = 4 << 20,
};

enum weft_kind {
  // Calls of the guest.
  WEFT_LOCAL_SMP,   // weft_smp. The reply brings the SMA's response.
  WEFT_SET_IS_SM,   // weft_is_sm.
  WEFT_CREATE_QP,   // weft_new_qp. The reply's value is the QPN.
  WEFT_MODIFY_QP,   // ib_uverbs_modify_qp.
  WEFT_QUERY_QP,    // The QP's handle. The reply brings an ib_uverbs_query_qp_resp.
  WEFT_DESTROY_QP,  // The QP's handle.
  WEFT_ATTACH,      // weft_group.
  WEFT_DETACH,      // weft_group.
  WEFT_REGISTER,    // weft_region, and its page numbers. The reply's value is the key.
  WEFT_DEREGISTER,  // The key.

  // Work requests, which have no reply.
  WEFT_SEND,     // weft_send, and its ib_uverbs_sge entries or page numbers.
  WEFT_RECEIVE,  // weft_receive, and its ib_uverbs_sge entries.

  // From the host. It begins with each port, and then the device.
  WEFT_PORT,        // weft_port.
  WEFT_DEVICE,      // weft_device.
  WEFT_REPLY,       // weft_reply, and what it brings.
  WEFT_COMPLETION,  // weft_completion.
  WEFT_QP_EVENT,    // weft_qp_event.
};

struct weft_header {
  __u32 kind;
  __u32 size;  // Of the body.
};

struct weft_smp {
  __u32 port;
  __u8 bytes[WEFT_MAD_SIZE];
};

struct weft_is_sm {
  __u32 port;
  __u32 is_sm;
};

// The other types have the numbers of ibv_qp_type.
enum { WEFT_QP0, WEFT_QP1 };

// The guest numbers its QPs' handles and its protection domains.
struct weft_new_qp {
  __u32 handle;
  __u32 type;
  __u32 port;  // Of QP0 or QP1.
  __u32 domain;
  __u32 signals_all;
};

struct weft_group {
  __u32 handle;
  __u32 mlid;
  __u8 mgid[16];
};

enum weft_region_kind {
  WEFT_ALL_MEMORY,  // `iova` stands for physical address 0.
  WEFT_PAGES,
  WEFT_FAST,  // It has no pages until a work request gives it some.
};

// A page number is a __u32.
struct weft_region {
  __u64 iova;
  __u64 length;
  __u32 offset;  // Into the first page.
  __u32 access;
  __u32 domain;
  __u32 kind;
};

// The other opcodes have the numbers of ibv_wr_opcode.
enum { WEFT_FAST_REGISTER = 0x20 };

struct weft_send {
  __u64 id;
  __u32 handle;
  __u32 opcode;
  __u32 flags;
  __u32 immediate;  // In host order. It may be the key to invalidate instead.
  __u64 remote_address;
  __u64 compare_add;
  __u64 swap;
  __u32 key;  // The peer's, or the new one of a fast registration.
  __u32 remote_qpn;
  __u32 q_key;
  __u32 p_key_index;
  struct ib_uverbs_ah_attr to;
  struct weft_region region;
};

struct weft_receive {
  __u64 id;
  __u32 handle;
  __u32 reserved;
};

struct weft_port {
  __u32 number;
  __u32 events;  // A bit for each ibv_event_type to raise.
  struct ib_uverbs_query_port_resp attributes;
  __u8 gids[WEFT_GIDS][16];
  __u16 p_keys[WEFT_P_KEYS];
};

struct weft_device {
  struct ib_uverbs_query_device_resp attributes;
  char description[64];
};

struct weft_reply {
  __u32 error;  // An errno, or 0.
  __u32 value;
};

// Of ibv_wc_flags. The kernel's own flags have other numbers.
enum { WEFT_WITH_GRH = 1, WEFT_WITH_IMMEDIATE = 2, WEFT_WITH_INVALIDATE = 8 };

struct weft_completion {
  __u32 handle;
  __u32 sends_retired;  // The places that it frees in the send queue; 0 for a receive.
  __u32 solicited;
  __u32 reserved;
  struct ib_uverbs_wc entry;
};

struct weft_qp_event {
  __u32 handle;
  __u32 event;
};

// NOLINTEND(readability-identifier-naming)
