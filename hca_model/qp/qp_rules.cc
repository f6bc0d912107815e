#include "hca_model/qp/qp_rules.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "fabric/port.h"
#include "hca_model/qp/qp_names.h"
#include "hca_model/qp/qpn_allocator.h"

namespace weft::hca_model {
namespace {

struct Masks {
  int required = 0;
  int optional = 0;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  Masks connected;
  Masks ud;
};

constexpr int kRcInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int kUdInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
constexpr int kUdKeys = IBV_QP_PKEY_INDEX | IBV_QP_QKEY;
constexpr int kRcResponder = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int kRcRequester =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr int kRcTunable =
    IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_MIN_RNR_TIMER;
constexpr int kRcRunning = IBV_QP_CUR_STATE | kRcTunable;
constexpr int kUdRunning = IBV_QP_CUR_STATE | IBV_QP_QKEY;
constexpr int kRcDrained =
    kRcInit | kRcRequester | kRcTunable | IBV_QP_AV | IBV_QP_MAX_DEST_RD_ATOMIC;

// A UC QP has all the other attributes of an RC QP.
constexpr int kOnlyForRc = kRcRequester | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;

// Besides these, any state leads to RESET, and any but RESET to ERR, with no attributes.
constexpr auto kQpTransitions = std::to_array<Transition>({
    {IBV_QPS_RESET, IBV_QPS_INIT, {kRcInit, 0}, {kUdInit, 0}},
    {IBV_QPS_INIT, IBV_QPS_INIT, {0, kRcInit}, {0, kUdInit}},
    {IBV_QPS_INIT,
     IBV_QPS_RTR,
     {kRcResponder, IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
     {0, kUdKeys}},
    {IBV_QPS_RTR,
     IBV_QPS_RTS,
     {kRcRequester | IBV_QP_SQ_PSN, kRcRunning},
     {IBV_QP_SQ_PSN, kUdRunning}},
    {IBV_QPS_RTS, IBV_QPS_RTS, {0, kRcRunning}, {0, kUdRunning}},
    {IBV_QPS_RTS, IBV_QPS_SQD, {0, IBV_QP_EN_SQD_ASYNC_NOTIFY}, {0, IBV_QP_EN_SQD_ASYNC_NOTIFY}},
    {IBV_QPS_SQD, IBV_QPS_SQD, {0, kRcDrained}, {0, kUdKeys}},
    {IBV_QPS_SQD, IBV_QPS_RTS, {0, kRcRunning}, {0, kUdRunning}},
    {IBV_QPS_SQE, IBV_QPS_RTS, {0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS}, {0, kUdRunning}},
});

std::optional<Masks> MasksOf(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks();
  for (const Transition& transition : kQpTransitions) {
    if (transition.from != from || transition.to != to) continue;
    if (type == IBV_QPT_UD) return transition.ud;
    const int unused = type == IBV_QPT_UC ? kOnlyForRc : 0;
    return Masks{transition.connected.required & ~unused, transition.connected.optional & ~unused};
  }
  return std::nullopt;
}

uint8_t GidIndexOf(const ibv_ah_attr& path) {
  return path.is_global != 0 ? path.grh.sgid_index : 0;
}

}  // namespace

absl::StatusOr<ibv_qp_state> CheckTransition(ibv_qp_type type, ibv_qp_state from,
                                             const mad::QpChange& change) {
  const ibv_qp_state to = (change.mask & IBV_QP_STATE) != 0 ? change.attributes.qp_state : from;
  const auto refuse = [&](absl::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrFormat("QP from %s to %s: %s", QpStateName(from), QpStateName(to), why));
  };
  const std::optional<Masks> masks = MasksOf(type, from, to);
  if (!masks) return refuse("no such transition");
  if (const int missing = masks->required & ~change.mask) {
    return refuse(absl::StrFormat("the mask lacks %#x", missing));
  }
  if (const int extra = change.mask & ~(masks->required | masks->optional | IBV_QP_STATE)) {
    return refuse(absl::StrFormat("the mask may not have %#x", extra));
  }
  if ((change.mask & IBV_QP_CUR_STATE) != 0 && change.attributes.cur_qp_state != from) {
    return refuse("cur_qp_state is not its state");
  }
  return to;
}

absl::Status CheckValues(const mad::QpChange& change, PortNumber port_count,
                         const mad::AdapterLimits& limits) {
  constexpr uint32_t kLargestExponent = 31;
  constexpr uint32_t kMostRetries = 7;
  constexpr uint32_t kLastSl = 15;
  constexpr uint32_t kLastPKeyIndex = fabric::kPKeysPerPort - 1;
  struct Range {
    int bit;
    const char* name;
    uint32_t value;
    uint32_t least;
    uint32_t most;
  };
  const ibv_qp_attr& a = change.attributes;
  const auto ranges = std::to_array<Range>({
      {IBV_QP_PORT, "port_num", a.port_num, 1, port_count},
      {IBV_QP_PKEY_INDEX, "pkey_index", a.pkey_index, 0, kLastPKeyIndex},
      {IBV_QP_AV, "ah_attr.port_num", a.ah_attr.port_num, 1, port_count},
      {IBV_QP_AV, "ah_attr.sl", a.ah_attr.sl, 0, kLastSl},
      {IBV_QP_AV, "ah_attr.grh.sgid_index", GidIndexOf(a.ah_attr), 0, fabric::kGuidsPerPort - 1},
      {IBV_QP_ALT_PATH, "alt_ah_attr.sl", a.alt_ah_attr.sl, 0, kLastSl},
      {IBV_QP_ALT_PATH, "alt_ah_attr.grh.sgid_index", GidIndexOf(a.alt_ah_attr), 0,
       fabric::kGuidsPerPort - 1},
      {IBV_QP_PATH_MTU, "path_mtu", a.path_mtu, IBV_MTU_256, IBV_MTU_4096},
      {IBV_QP_DEST_QPN, "dest_qp_num", a.dest_qp_num, 0, kLastQpn.value()},
      {IBV_QP_TIMEOUT, "timeout", a.timeout, 0, kLargestExponent},
      {IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", a.min_rnr_timer, 0, kLargestExponent},
      {IBV_QP_RETRY_CNT, "retry_cnt", a.retry_cnt, 0, kMostRetries},
      {IBV_QP_RNR_RETRY, "rnr_retry", a.rnr_retry, 0, kMostRetries},
      {IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", a.max_rd_atomic, 0, limits.max_initiator_depth},
      {IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", a.max_dest_rd_atomic, 0,
       limits.max_responder_resources},
      {IBV_QP_ALT_PATH, "alt_port_num", a.alt_port_num, 1, port_count},
      {IBV_QP_ALT_PATH, "alt_pkey_index", a.alt_pkey_index, 0, kLastPKeyIndex},
      {IBV_QP_ALT_PATH, "alt_timeout", a.alt_timeout, 0, kLargestExponent},
  });
  for (const Range& range : ranges) {
    if ((change.mask & range.bit) != 0 && (range.value < range.least || range.value > range.most)) {
      return absl::InvalidArgumentError(absl::StrFormat("QP attribute %s is %u, outside %u to %u",
                                                        range.name, range.value, range.least,
                                                        range.most));
    }
  }
  return absl::OkStatus();
}

void ApplyChange(const mad::QpChange& change, ibv_qp_attr& attributes) {
  const auto copy = [&](int bit, auto... members) {
    if ((change.mask & bit) != 0) ((attributes.*members = change.attributes.*members), ...);
  };
  using A = ibv_qp_attr;
  copy(IBV_QP_EN_SQD_ASYNC_NOTIFY, &A::en_sqd_async_notify);
  copy(IBV_QP_ACCESS_FLAGS, &A::qp_access_flags);
  copy(IBV_QP_PKEY_INDEX, &A::pkey_index);
  copy(IBV_QP_PORT, &A::port_num);
  copy(IBV_QP_QKEY, &A::qkey);
  copy(IBV_QP_AV, &A::ah_attr);
  copy(IBV_QP_PATH_MTU, &A::path_mtu);
  copy(IBV_QP_TIMEOUT, &A::timeout);
  copy(IBV_QP_RETRY_CNT, &A::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &A::rnr_retry);
  copy(IBV_QP_RQ_PSN, &A::rq_psn);
  copy(IBV_QP_SQ_PSN, &A::sq_psn);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &A::max_rd_atomic);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &A::max_dest_rd_atomic);
  copy(IBV_QP_MIN_RNR_TIMER, &A::min_rnr_timer);
  copy(IBV_QP_DEST_QPN, &A::dest_qp_num);
  copy(IBV_QP_ALT_PATH, &A::alt_ah_attr, &A::alt_port_num, &A::alt_pkey_index, &A::alt_timeout);

  if ((change.mask & IBV_QP_PATH_MIG_STATE) == 0 || attributes.alt_port_num == 0) return;
  if (change.attributes.path_mig_state != IBV_MIG_MIGRATED) {
    attributes.path_mig_state = IBV_MIG_ARMED;
  } else if (attributes.path_mig_state == IBV_MIG_ARMED) {
    TakeAlternatePath(attributes);
  }
}

void TakeAlternatePath(ibv_qp_attr& attributes) {
  attributes.ah_attr = std::exchange(attributes.alt_ah_attr, {});
  attributes.port_num = std::exchange(attributes.alt_port_num, 0);
  attributes.pkey_index = attributes.alt_pkey_index;
  attributes.timeout = attributes.alt_timeout;
  attributes.path_mig_state = IBV_MIG_MIGRATED;
}

// In units of 10 us the codes from 1 mean 1, 2, 3, 4, 6, 8, 12 and so on, and 0 follows 31.
Duration RnrDelay(uint8_t rnr_timer) {
  constexpr std::chrono::microseconds kUnit(10);
  const unsigned code = rnr_timer == 0 ? 32 : rnr_timer;
  if (code == 1) return kUnit;
  return kUnit * ((code % 2 == 0 ? 2 : 3) << (code / 2 - 1));
}

}  // namespace weft::hca_model
