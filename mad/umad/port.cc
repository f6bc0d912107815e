#include "mad/umad/port.h"

#include <cerrno>
#include <utility>

#include "mad/registration.h"
#include "mad/support/check.h"
#include "mad/support/status_macros.h"
#include "mad/umad/agent_channel.h"
#include "mad/umad/device.h"
#include "mad/umad/local_ports.h"
#include "mad/umad/port_monitor.h"
#include "mad/umad/refusals.h"

namespace weft::umad {
namespace {

// A flood must leave room for timers and signals.
constexpr int kArrivalsPerTurn = 256;

class UmadPort final : public Port {
 public:
  UmadPort(EventLoop& loop, std::unique_ptr<Device> device)
      : device_(std::move(device)),
        monitor_(loop, device_->port()),
        context_{loop, *device_, monitor_.status()},
        readable_(loop.WatchReadable(device_->fd(), [this] { ReceiveWaiting(); })) {}
  ~UmadPort() override {
    WEFT_CHECK(context_.channels.empty(), "a Transport outlives its Channels");
  }

  const std::string& ca_name() const override { return device_->port().ca; }
  std::string name() const override { return device_->port().name(); }
  const mad::PortStatus& port() const override { return monitor_.status(); }

  absl::StatusOr<std::unique_ptr<mad::Channel>> Register(const mad::Registration& registration,
                                                         mad::Receiver& receiver) override;
  Handle WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) override {
    return monitor_.Watch(std::move(watcher));
  }
  absl::StatusOr<Handle> ClaimIsSm() override;

 private:
  void ReceiveWaiting();
  void Deliver(const Arrival& arrival);
  AgentChannel* FindAddressee(const Arrival& arrival) const;

  const std::unique_ptr<Device> device_;
  PortMonitor monitor_;
  AgentChannel::Context context_;
  Descriptor issm_;
  Handle readable_;
};

absl::StatusOr<std::unique_ptr<mad::Channel>> UmadPort::Register(
    const mad::Registration& registration, mad::Receiver& receiver) {
  WEFT_RETURN_IF_ERROR(mad::CheckRegistration(registration));
  for (const auto& [agent, channel] : context_.channels) {
    if (mad::Overlap(channel->registration(), registration)) {
      return absl::AlreadyExistsError("this process has already registered one of these methods");
    }
  }
  WEFT_ASSIGN_OR_RETURN(const AgentId agent, device_->Register(registration));
  return std::make_unique<AgentChannel>(context_, agent, registration, receiver);
}

absl::StatusOr<Handle> UmadPort::ClaimIsSm() {
  if (issm_.is_open()) return CannotClaimIsSm(device_->port(), EAGAIN);
  WEFT_ASSIGN_OR_RETURN(issm_, device_->OpenIsSm());
  return Handle([this] { issm_.Close(); });
}

void UmadPort::ReceiveWaiting() {
  for (int count = 0; count < kArrivalsPerTurn; ++count) {
    const absl::StatusOr<std::optional<Arrival>> arrival = device_->Receive();
    context_.loop.ForgetCause();
    if (!arrival.ok()) {
      context_.loop.Log(mad::Severity::kError, "umad", std::string(arrival.status().message()));
      readable_.Release();
      monitor_.OnRemoved();
      return;
    }
    if (!arrival->has_value()) return;
    Deliver(**arrival);
  }
}

void UmadPort::Deliver(const Arrival& arrival) {
  AgentChannel* channel = FindAddressee(arrival);
  if (arrival.timed_out) {
    if (channel != nullptr) channel->OnTimeout(arrival.mad);
    return;
  }
  const mad::Address& from = arrival.from;
  context_.loop.Emit(mad::MadReceived{.mad = arrival.mad,
                                      .from = from,
                                      .port = port().number,
                                      .destination_lid = Lid(port().lid.value() | from.path_bits),
                                      .p_key = PKeyAt(port(), from.p_key_index)});
  if (arrival.mad.is_response()) monitor_.OnResponse(arrival.mad);
  if (channel != nullptr) channel->OnMad(arrival.mad, from);
}

// The agent that the device names is not always the one. The ID may have passed to a new agent
// while the MAD waited, and ibsim names the newest agent of the class for all but responses.
AgentChannel* UmadPort::FindAddressee(const Arrival& arrival) const {
  const auto wants = [&arrival](const AgentChannel& channel) {
    if (arrival.timed_out) return channel.IsWaitingOn(arrival.mad);
    return mad::Claims(channel.registration(), arrival.mad);
  };
  const bool is_response = !arrival.timed_out && arrival.mad.is_response();
  const auto named = context_.channels.find(arrival.agent);
  if (named != context_.channels.end() && (is_response || wants(*named->second))) {
    return named->second;
  }
  if (is_response) return nullptr;
  for (const auto& [agent, channel] : context_.channels) {
    if (wants(*channel)) return channel;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Port>> Port::Open(EventLoop& loop, const PortChoice& choice) {
  WEFT_ASSIGN_OR_RETURN(const LocalPort port, ChoosePort(ListLocalPorts(), choice));
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, Device::Open(port));
  return std::make_unique<UmadPort>(loop, std::move(device));
}

}  // namespace weft::umad
