// An InfiniBand driver for Linux in a guest, whose adapter is a node of Weft's fabric. It only
// relays: the SMA, the QPs' states, keys, PSNs and retries are the model's.
#pragma once

#include <linux/list.h>
#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

#include "frames.h"

enum { WEFT_MOST_FAST_PAGES = 512 };

struct weft_pd {
  struct ib_pd base;
  u32 number;
};

struct weft_ah {
  struct ib_ah base;
  struct rdma_ah_attr attributes;
  struct ib_uverbs_ah_attr address;  // The same, for a frame.
};

struct weft_cq {
  struct ib_cq base;
  spinlock_t lock;
  struct ib_wc* entries;  // A ring of `base.cqe`.
  u32 oldest;
  u32 count;
  enum ib_cq_notify_flags armed;
  bool overrun;
};

struct weft_qp {
  struct ib_qp base;
  u32 handle;
  struct ib_qp_cap capacity;
  enum ib_sig_type signalling;
  enum ib_qp_state state;  // As it was last modified. The model may have left that for an error.
  atomic_t sends;
  atomic_t receives;
};

struct weft_mr {
  struct ib_mr base;
  u32 key;               // As the model gave it.
  struct ib_umem* umem;  // Of a program's region.
  u32* pages;            // Of a region for fast registration.
  u32 page_count;
  u32 most_pages;
};

static inline u32 weft_domain(struct ib_pd* pd) {
  return container_of(pd, struct weft_pd, base)->number;
}

// channel.c

struct weft_frame {
  struct list_head link;
  size_t taken;  // How much of the header and the body has been read.
  struct weft_header header;
  u8 body[];
};

// Returns the frame's body, which is all zeros, or NULL. weft_post or weft_call_with frees it.
void* weft_new_frame(enum weft_kind kind, size_t size, gfp_t flags);
// It never sleeps.
void weft_post(void* body);
// Both sleep until the reply, and return its value or a negative errno. `answer` may be NULL.
s64 weft_call_with(void* body, void* answer, size_t answer_size);
s64 weft_call(enum weft_kind kind, const void* body, size_t size);

// device.c

void weft_on_port(const struct weft_port* port);
void weft_on_device(const struct weft_device* device);

// addresses.c

void weft_pack_change(const struct ib_qp_attr* from, int mask, struct ib_uverbs_modify_qp* to);
void weft_unpack_attributes(const struct ib_uverbs_query_qp_resp* from, struct ib_qp_attr* to);
extern const struct ib_device_ops weft_address_ops;

// completions.c

void weft_complete(struct weft_qp* qp, const struct weft_completion* completion);
// Takes the QP's completions out of its queues.
void weft_forget_completions(struct ib_qp* qp);
extern const struct ib_device_ops weft_completion_ops;

// memory.c

extern const struct ib_device_ops weft_memory_ops;

// queue_pairs.c

void weft_on_completion(const struct weft_completion* completion);
void weft_on_qp_event(const struct weft_qp_event* event);
extern const struct ib_device_ops weft_queue_pair_ops;

// work_requests.c

extern const struct ib_device_ops weft_work_request_ops;
