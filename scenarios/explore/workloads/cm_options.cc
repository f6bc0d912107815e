#include "scenarios/explore/workloads/cm_options.h"

#include <utility>

#include "absl/strings/str_join.h"

namespace weft::scenarios {

CmOptions::CmOptions(Draft& draft) : draft_(draft), percent_(15 * draft.random().Below(3)) {}

std::string CmOptions::Perhaps(const char* key, std::initializer_list<const char*> values) {
  if (!draft_.random().Chance(percent_, 100)) return "";
  return absl::StrCat(" ", key, "=", draft_.OneOf(values));
}

std::string CmOptions::PrivateData(size_t room) {
  const uint64_t kind = draft_.random().Below(24);
  if (kind < 8) return "";
  std::string data = absl::StrCat("data", ++payloads_);
  if (kind >= 20) data.resize(kind == 23 ? room + 1 : room, 'x');
  return absl::StrCat(" private=\"", data, "\"");
}

std::string CmOptions::OfQp() {
  // Two connections that start at one PSN may take each other's data, through no fault of the CM.
  std::string psn =
      has_chosen_psn_ ? "" : Perhaps("psn", {"0", "0xfffffe", "0xffffff", "0x7fffff"});
  has_chosen_psn_ |= !psn.empty();
  return InOrder({psn, Perhaps("rnr_retry", {"0", "1", "2", "6", "7"}),
                  Perhaps("ack_timeout", {"0", "1", "8", "12", "14", "14", "17", "31"}),
                  Perhaps("responder_resources", {"0", "1", "1", "2", "2", "4", "16", "16", "17"}),
                  Perhaps("initiator_depth", {"0", "1", "1", "2", "2", "4", "16", "16", "17"}),
                  Perhaps("srq", {"1"}), Perhaps("flow_control", {"0"}),
                  draft_.Maybe(2, Perhaps("qpn", {"1", "2", "0x40", "0x41", "0x42", "0xfffffe"}))});
}

std::string CmOptions::OfListen() {
  return InOrder({Perhaps("apr", {"manual"}), Perhaps("notify", {"manual"}),
                  Perhaps("backlog", {"0", "1", "1", "2", "2"})});
}

std::string CmOptions::OfConnect() {
  return InOrder({OfQp(), PrivateData(92), Perhaps("retry_count", {"0", "1", "2", "6"}),
                  Perhaps("sl", {"0", "1", "7", "15"}),
                  Perhaps("mtu", {"256", "256", "1024", "2048", "4096"}),
                  draft_.Maybe(2, Perhaps("p_key", {"0xffff", "0x7fff", "0x8010"})),
                  Perhaps("apr", {"manual"}), Perhaps("notify", {"manual"})});
}

std::string CmOptions::OfSidr() {
  return InOrder({PrivateData(216), Perhaps("sl", {"1"}), Perhaps("p_key", {"0xffff", "0x8010"})});
}

// A SIDR request takes no QP options, and less private data.
std::string CmOptions::OfAccept() {
  return draft_.random().Chance(1, 3) ? PrivateData(136) : InOrder({OfQp(), PrivateData(196)});
}

std::string CmOptions::OfReject() {
  return InOrder({draft_.Maybe(2, " reason=" + draft_.OneOf({"0", "4", "8", "10", "65535"})),
                  PrivateData(draft_.random().Chance(1, 4) ? 136 : 148)});
}

std::string CmOptions::OfMra() {
  return InOrder(
      {" timeout=", draft_.OneOf({"0", "16", "21", "21", "24", "31"}), PrivateData(222)});
}

std::string CmOptions::OfApr() {
  return InOrder({draft_.Maybe(3, " status=" + draft_.OneOf({"1", "3", "255"})), PrivateData(148)});
}

}  // namespace weft::scenarios
