// The Transport contract on libibumad. It opens only the adapters that WEFT_NEAR_CA and WEFT_FAR_CA
// name. If they are the same, one port talks to itself.
#include <cstdlib>
#include <iostream>

#include "mad/agent.h"
#include "mad/umad/port.h"
#include "tests/hca_model/transport_contract.h"
#include "tests/support/background_process.h"
#include "tests/support/status.h"

namespace weft::test {
namespace {

template <typename T>
T ValueOrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status() << '\n';
  std::exit(EXIT_FAILURE);
}

absl::StatusOr<std::string> AdapterNamedBy(const char* variable) {
  const char* name = std::getenv(variable);
  if (name != nullptr && *name != '\0') return name;
  return absl::InvalidArgumentError(std::string(variable) + " must name an adapter");
}

struct End {
  End(umad::EventLoop& loop, const std::string& ca)
      : port(ValueOrExit(umad::Port::Open(loop, {.ca = ca}))),
        prober(ValueOrExit(
            mad::Agent::Create(loop, *port, {mad::MgmtClass::kSubnLidRouted, 1}, nullptr))) {}

  std::unique_ptr<umad::Port> port;
  std::unique_ptr<mad::Agent> prober;
};

class UmadBackend final : public Backend {
 public:
  UmadBackend() {
    const std::string near_ca = ValueOrExit(AdapterNamedBy("WEFT_NEAR_CA"));
    const std::string far_ca = ValueOrExit(AdapterNamedBy("WEFT_FAR_CA"));
    near_ = std::make_shared<End>(loop_, near_ca);
    far_ = far_ca == near_ca ? near_ : std::make_shared<End>(loop_, far_ca);
    // ibsim gives requests only to an SM.
    if (std::getenv("IBSIM_SOCKNAME") != nullptr) is_sm_ = ValueOrExit(far().ClaimIsSm());
  }
  // ibsim's preload crashes on a MAD for a closed port, such as the trap that IsSM raises.
  ~UmadBackend() override { UmadBackend::Wait(Duration()); }

  mad::Transport& near() override { return *near_->port; }
  mad::Transport& far() override { return *far_->port; }

  // However busy the machine, what was on its way has arrived once a later MAD has been there and
  // back in each direction.
  void Wait(Duration time) override {
    loop_.RunFor(time);
    Probe(*near_, *far_);
    Probe(*far_, *near_);
    Probe(*near_, *far_);
  }

 private:
  void Probe(End& from, const End& to) {
    bool answered = false;
    const Handle call = from.prober->Call(
        mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kGet, mad::NodeInfo::kId),
        mad::SmiAddress(to.port->port().lid), {.timeout = kPatience, .retries = 0},
        [&](const absl::StatusOr<mad::Message>& response) {
          EXPECT_OK(response);
          answered = true;
        });
    loop_.RunUntil([&] { return answered; });
  }

  umad::EventLoop loop_;
  std::shared_ptr<End> near_;
  std::shared_ptr<End> far_;
  Handle is_sm_;
};

std::unique_ptr<Backend> MakeUmadBackend() { return std::make_unique<UmadBackend>(); }

INSTANTIATE_TEST_SUITE_P(Umad, TransportContract, ::testing::Values(&MakeUmadBackend));

// It waits for a new master, so only a test that starts one asks for it.
TEST(UmadPort, DISABLED_HearsClientReregister) {
  umad::EventLoop loop;
  const End end(loop, ValueOrExit(AdapterNamedBy("WEFT_NEAR_CA")));
  const Lid old_master = end.port->port().sm_lid;
  bool has_heard = false;
  const Handle watch = end.port->WatchPort(
      [&](mad::PortChange change) { has_heard |= change == mad::PortChange::kClientReregister; });
  std::cerr << "watching the port\n";
  loop.RunUntil([&] { return has_heard; });
  EXPECT_NE(end.port->port().sm_lid, old_master);
}

}  // namespace
}  // namespace weft::test
