// What the kernel's interface does not show: empty polls, and receives that are posted in ERR. Both
// are caught in the tables of functions that libibverbs makes public.
#include <dirent.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <string_view>

#include "programs/preload/rdma/device_calls.h"
#include "programs/preload/rdma/hook.h"
#include "programs/preload/rdma/waits.h"

namespace weft::dropin {
namespace {

// All our devices have one provider, and so the same functions.
constinit std::atomic<decltype(ibv_context_ops::poll_cq)> provider_poll_cq;
constinit std::atomic<decltype(ibv_context_ops::post_recv)> provider_post_recv;
constinit std::atomic<decltype(verbs_context::create_cq_ex)> provider_create_cq_ex;
constinit std::atomic<decltype(ibv_cq_ex::start_poll)> provider_start_poll;

constinit thread_local bool is_listing_devices = false;

// libibverbs loads each provider that has a file in its folder of settings. Our devices need one,
// and the others would only slow the program's start.
template <typename Read>
auto* SkipOtherProviders(Read read) {
  auto* entry = read();
  while (is_listing_devices && entry != nullptr &&
         std::string_view(entry->d_name).ends_with(".driver") &&
         std::string_view(entry->d_name) != "rxe.driver") {
    entry = read();
  }
  return entry;
}

int PollCq(ibv_cq* cq, int most, ibv_wc* completions) {
  const int count = provider_poll_cq.load()(cq, most, completions);
  if (count == 0) OnEmptyPoll();
  return count;
}

int StartPoll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  const int error = provider_start_poll.load()(cq, attributes);
  if (error == ENOENT) OnEmptyPoll();
  return error;
}

ibv_cq_ex* CreateCqEx(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  ibv_cq_ex* cq = provider_create_cq_ex.load()(context, attributes);
  if (cq == nullptr) return nullptr;
  provider_start_poll = cq->start_poll;
  cq->start_poll = StartPoll;
  return cq;
}

int PostRecv(ibv_qp* qp, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  const int error = provider_post_recv.load()(qp, requests, refused);
  const int device = qp->context->cmd_fd;
  if (FlagsOfQp(device, qp->handle).state != IBV_QPS_ERR) return error;
  const Uncancellable uncancellable;
  constexpr size_t kSize = sizeof(ib_uverbs_cmd_hdr) + sizeof(ib_uverbs_post_recv);
  std::string doorbell(BytesOf(ib_uverbs_cmd_hdr{IB_USER_VERBS_CMD_POST_RECV, kSize / 4}));
  doorbell += BytesOf(ib_uverbs_post_recv{.qp_handle = qp->handle});
  return write(device, doorbell.data(), doorbell.size()) < 0 ? errno : error;
}

// RTLD_NEXT would miss the library where a plug-in has loaded it for itself.
template <typename Function>
Function* VerbsFunction(const char* name) {
  void* library = dlopen("libibverbs.so.1", RTLD_LAZY);
  if (library == nullptr) errno = ENOSYS;
  return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
}

}  // namespace

WEFT_HOOK(ibv_context*, ibv_open_device, (ibv_device * device)) {
  auto* open_device = VerbsFunction<ibv_context*(ibv_device*)>("ibv_open_device");
  ibv_context* context = open_device == nullptr ? nullptr : open_device(device);
  if (context == nullptr || !IsVerbsDevice(context->cmd_fd)) return context;
  verbs_context* extended = verbs_get_ctx(context);
  provider_poll_cq = context->ops.poll_cq;
  provider_post_recv = context->ops.post_recv;
  provider_create_cq_ex = extended->create_cq_ex;
  context->ops.poll_cq = PollCq;
  context->ops.post_recv = PostRecv;
  extended->create_cq_ex = CreateCqEx;
  return context;
}

// Without its provider, libibverbs passes over a device in silence.
WEFT_HOOK(ibv_device**, ibv_get_device_list, (int* count)) {
  auto* get_list = VerbsFunction<ibv_device**(int*)>("ibv_get_device_list");
  is_listing_devices = true;
  ibv_device** list = get_list == nullptr ? nullptr : get_list(count);
  is_listing_devices = false;
  if (list != nullptr && list[0] == nullptr && access("/dev/infiniband/uverbs0", F_OK) == 0) {
    Ask({.operation = Operation::kLack},
        "libibverbs has no rxe provider; Debian's is in the package ibverbs-providers");
  }
  return list;
}

WEFT_HOOK(dirent*, readdir, (DIR * folder)) {
  return SkipOtherProviders([&] { return WEFT_NEXT(readdir)(folder); });
}
WEFT_HOOK(dirent64*, readdir64, (DIR * folder)) {
  return SkipOtherProviders([&] { return WEFT_NEXT(readdir64)(folder); });
}

// GCC's AddressSanitizer would refuse to start behind a preloaded library.
WEFT_HOOK(const char*, __asan_default_options, ()) { return "verify_asan_link_order=0"; }

}  // namespace weft::dropin
