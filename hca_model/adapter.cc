#include "hca_model/adapter.h"

#include "hca_model/qp_rules.h"
#include "mad/support/status_macros.h"

namespace weft::hca_model {

class Adapter::Qp final : public mad::QueuePair {
 public:
  Qp(Adapter& adapter, ibv_qp_type type, Qpn number)
      : adapter_(adapter), type_(type), number_(number) {
    Report("", QpStateName(state_), "create");
  }
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;
  ~Qp() override {
    Report(QpStateName(state_), "DESTROYED", "destroy");
    adapter_.numbers_.Free(number_);
  }

  Qpn number() const override { return number_; }
  ibv_qp_state state() const override { return state_; }

  absl::Status Modify(const mad::QpChange& change) override {
    WEFT_ASSIGN_OR_RETURN(const ibv_qp_state next, CheckTransition(type_, state_, change));
    WEFT_RETURN_IF_ERROR(CheckValues(change, adapter_.port_count_, adapter_.limits()));
    if (next != state_) Report(QpStateName(state_), QpStateName(next), "modify");
    state_ = next;
    return absl::OkStatus();
  }

  absl::Status PostSend(mad::SendRequest) override { return NoData(); }
  absl::Status PostReceive(const mad::ReceiveRequest&) override { return NoData(); }
  absl::Status AttachMulticast(const Gid&, Lid) override { return NoData(); }
  absl::Status DetachMulticast(const Gid&, Lid) override { return NoData(); }
  void set_completion_handler(CompletionHandler) override {}
  void set_event_handler(EventHandler) override {}

 private:
  static absl::Status NoData() { return absl::UnimplementedError("QPs carry no data"); }

  void Report(absl::string_view from, absl::string_view to, absl::string_view trigger) {
    adapter_.env_.Emit(mad::StateChanged{mad::Subject::kQp, number_.value(), from, to, trigger});
  }

  Adapter& adapter_;
  const ibv_qp_type type_;
  const Qpn number_;
  ibv_qp_state state_ = IBV_QPS_RESET;
};

absl::StatusOr<std::unique_ptr<mad::QueuePair>> Adapter::CreateQp(const mad::QpOptions& options) {
  if (options.type != IBV_QPT_RC && options.type != IBV_QPT_UD) {
    return absl::UnimplementedError("only RC and UD queue pairs are modelled");
  }
  WEFT_ASSIGN_OR_RETURN(const Qpn number,
                        options.number ? numbers_.Claim(*options.number) : numbers_.Allocate());
  return std::make_unique<Qp>(*this, options.type, number);
}

}  // namespace weft::hca_model
