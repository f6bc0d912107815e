#include "mad/umad/port.h"

#include <cerrno>
#include <list>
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
  // `smi` is null unless SMPs have a device of their own.
  UmadPort(EventLoop& loop, std::unique_ptr<Device> device, std::unique_ptr<Device> smi)
      : loop_(loop), monitor_(loop, device->port()) {
    Attach(std::move(device));
    if (smi != nullptr) Attach(std::move(smi));
  }
  ~UmadPort() override {
    for (const OpenDevice& open : devices_) {
      WEFT_CHECK(open.context.channels.empty(), "a Transport outlives its Channels");
    }
  }

  const std::string& ca_name() const override { return devices_.front().device->port().ca; }
  std::string name() const override { return devices_.front().device->port().name(); }
  const mad::PortStatus& port() const override { return monitor_.status(); }

  absl::StatusOr<std::unique_ptr<mad::Channel>> Register(const mad::Registration& registration,
                                                         mad::Receiver& receiver) override;
  Handle WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) override {
    return monitor_.Watch(std::move(watcher));
  }
  absl::StatusOr<Handle> ClaimIsSm() override;

 private:
  struct OpenDevice {
    std::unique_ptr<Device> device;
    AgentChannel::Context context;
    Handle readable;
  };

  void Attach(std::unique_ptr<Device> device);
  OpenDevice& smi() { return devices_.back(); }
  void ReceiveWaiting(OpenDevice& open);
  void Deliver(const AgentChannel::Context& context, const Arrival& arrival);
  static AgentChannel* FindAddressee(const AgentChannel::Context& context, const Arrival& arrival);

  EventLoop& loop_;
  PortMonitor monitor_;
  // The last one carries SMPs, and the first all else. Most ports have only one.
  std::list<OpenDevice> devices_;
  Descriptor issm_;
};

void UmadPort::Attach(std::unique_ptr<Device> device) {
  Device& opened = *device;
  devices_.push_back({std::move(device), {loop_, opened, monitor_.status()}});
  OpenDevice& open = devices_.back();
  open.readable = loop_.WatchReadable(opened.fd(), [this, &open] { ReceiveWaiting(open); });
}

absl::StatusOr<std::unique_ptr<mad::Channel>> UmadPort::Register(
    const mad::Registration& registration, mad::Receiver& receiver) {
  WEFT_RETURN_IF_ERROR(mad::CheckRegistration(registration));
  const bool is_for_smps = registration.mgmt_class == mad::MgmtClass::kSubnDirected ||
                           registration.mgmt_class == mad::MgmtClass::kSubnLidRouted;
  AgentChannel::Context& context = (is_for_smps ? smi() : devices_.front()).context;
  for (const auto& [agent, channel] : context.channels) {
    if (mad::Overlap(channel->registration(), registration)) {
      return absl::AlreadyExistsError("this process has already registered one of these methods");
    }
  }
  WEFT_ASSIGN_OR_RETURN(const AgentId agent, context.device.Register(registration));
  return std::make_unique<AgentChannel>(context, agent, registration, receiver);
}

absl::StatusOr<Handle> UmadPort::ClaimIsSm() {
  if (issm_.is_open()) return CannotClaimIsSm(smi().device->port(), EAGAIN);
  WEFT_ASSIGN_OR_RETURN(issm_, smi().device->OpenIsSm());
  return Handle([this] { issm_.Close(); });
}

void UmadPort::ReceiveWaiting(OpenDevice& open) {
  for (int count = 0; count < kArrivalsPerTurn; ++count) {
    const absl::StatusOr<std::optional<Arrival>> arrival = open.device->Receive();
    loop_.ForgetCause();
    if (!arrival.ok()) {
      loop_.Log(mad::Severity::kError, "umad", std::string(arrival.status().message()));
      open.readable.Release();
      monitor_.OnRemoved();
      return;
    }
    if (!arrival->has_value()) return;
    Deliver(open.context, **arrival);
  }
}

void UmadPort::Deliver(const AgentChannel::Context& context, const Arrival& arrival) {
  AgentChannel* channel = FindAddressee(context, arrival);
  if (arrival.timed_out) {
    if (channel != nullptr) channel->OnTimeout(arrival.mad);
    return;
  }
  const mad::Address& from = arrival.from;
  loop_.Emit(mad::MadReceived{.mad = arrival.mad,
                              .from = from,
                              .port = port().number,
                              .destination_lid = Lid(port().lid.value() | from.path_bits),
                              .p_key = PKeyAt(port(), from.p_key_index)});
  if (arrival.mad.is_response()) monitor_.OnResponse(arrival.mad);
  if (channel != nullptr) channel->OnMad(arrival.mad, from);
}

// The agent that the device names is not always the one. The ID may have passed to a new agent
// while the MAD waited, and ibsim names the newest agent of the class for all but responses.
AgentChannel* UmadPort::FindAddressee(const AgentChannel::Context& context,
                                      const Arrival& arrival) {
  const auto wants = [&arrival](const AgentChannel& channel) {
    if (arrival.timed_out) return channel.IsWaitingOn(arrival.mad);
    return mad::Claims(channel.registration(), arrival.mad);
  };
  const bool is_response = !arrival.timed_out && arrival.mad.is_response();
  const auto named = context.channels.find(arrival.agent);
  if (named != context.channels.end() && (is_response || wants(*named->second))) {
    return named->second;
  }
  if (is_response) return nullptr;
  for (const auto& [agent, channel] : context.channels) {
    if (wants(*channel)) return channel;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Port>> Port::Open(EventLoop& loop, const PortChoice& choice) {
  WEFT_ASSIGN_OR_RETURN(const ChosenPort chosen, ChoosePort(ListLocalPorts(), choice));
  return OpenChosen(loop, chosen);
}

absl::StatusOr<std::unique_ptr<Port>> Port::OpenChosen(EventLoop& loop, const ChosenPort& chosen) {
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, Device::Open(chosen.port));
  std::unique_ptr<Device> smi;
  if (chosen.smi) {
    WEFT_ASSIGN_OR_RETURN(smi, Device::Open(*chosen.smi));
  }
  return std::make_unique<UmadPort>(loop, std::move(device), std::move(smi));
}

}  // namespace weft::umad
