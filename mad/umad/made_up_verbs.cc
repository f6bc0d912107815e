#include "mad/umad/made_up_verbs.h"

namespace weft::umad {
namespace {

// Far above the numbers that adapters give out first, and below those of a scenario's `send`.
constexpr uint32_t kFirstMadeUpQpn = 0x40'0000;
constexpr uint32_t kMadeUpQpns = 0x40'0000;

absl::Status CarriesNoData() { return absl::UnimplementedError("a made-up QP carries no data"); }

}  // namespace

class MadeUpVerbs::Qp final : public mad::QueuePair {
 public:
  Qp(MadeUpVerbs& owner, Qpn number) : owner_(owner), number_(number) {}
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;
  ~Qp() override { owner_.live_.erase(number_); }

  Qpn number() const override { return number_; }
  ibv_qp_state state() const override { return state_; }

  absl::Status Modify(const mad::QpChange& change) override {
    if ((change.mask & IBV_QP_STATE) != 0) state_ = change.attributes.qp_state;
    return absl::OkStatus();
  }

  absl::Status PostSend(mad::SendRequest /*request*/) override { return CarriesNoData(); }
  absl::Status PostReceive(const mad::ReceiveRequest& /*request*/) override {
    return CarriesNoData();
  }
  absl::Status AttachMulticast(const Gid& /*mgid*/, Lid /*mlid*/) override {
    return CarriesNoData();
  }
  absl::Status DetachMulticast(const Gid& /*mgid*/, Lid /*mlid*/) override {
    return CarriesNoData();
  }
  void set_completion_handler(CompletionHandler /*handler*/) override {}
  void set_event_handler(EventHandler /*handler*/) override {}

 private:
  MadeUpVerbs& owner_;
  const Qpn number_;
  ibv_qp_state state_ = IBV_QPS_RESET;
};

absl::StatusOr<std::unique_ptr<mad::QueuePair>> MadeUpVerbs::CreateQp(
    const mad::QpOptions& options) {
  const Qpn number = options.number.value_or(Qpn(kFirstMadeUpQpn + next_++ % kMadeUpQpns));
  if (!live_.insert(number).second) return absl::AlreadyExistsError("a live QP has that number");
  return std::make_unique<Qp>(*this, number);
}

absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> MadeUpVerbs::RegisterMemory(
    uint32_t /*length*/) {
  return CarriesNoData();
}

}  // namespace weft::umad
