#include "programs/kernel/client.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fabric/data/data_plane.h"
#include "mad/support/text.h"
#include "programs/kernel/devices.h"

namespace weft::programs {
namespace {

using dropin::Operation;
using dropin::Request;

// Of all requests but a MAD; it leaves the console room to refuse a line that is too long.
constexpr size_t kMaxOtherRequestSize = size_t{256} << 10;
// One client's share of a step.
constexpr size_t kMostBytesPerRead = size_t{256} << 10;

bool IsWellFormed(const Request& request) {
  const size_t most =
      request.operation == Operation::kSend ? dropin::kMaxRequestSize : kMaxOtherRequestSize;
  return request.magic == dropin::kMagic && request.operation <= dropin::kLastOperation &&
         request.size <= most;
}

// As `recv`, but it keeps the first few descriptors that come with the bytes.
ssize_t Receive(int socket, iovec part, std::vector<umad::Descriptor>& descriptors) {
  alignas(cmsghdr) char control[CMSG_SPACE(dropin::kMaxDescriptors * sizeof(int))];
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  const ssize_t count = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const cmsghdr* rights = count < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  for (size_t at = 0; rights != nullptr && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int received = -1;
    std::memcpy(&received, CMSG_DATA(rights) + at, sizeof(received));
    descriptors.emplace_back(received);
    if (descriptors.size() > dropin::kMaxDescriptors) descriptors.pop_back();
  }
  return count;
}

}  // namespace

Client::Client(Services& services, umad::Descriptor socket, std::function<void()> on_end)
    : services_(services),
      socket_(std::move(socket)),
      on_end_(std::move(on_end)),
      outbox_(services.pacer, socket_.get(), [this] { WatchSocket(); }) {
  WatchSocket();
}

void Client::WatchSocket() {
  if (console_line_.held() || outbox_.backlog() != 0) {
    socket_watch_ = services_.pacer.Watch(socket_.get(), POLLRDHUP, [this] { End(); });
  } else {
    socket_watch_ = services_.pacer.Watch(socket_.get(), POLLIN, [this] { Read(); });
  }
}

void Client::End() {
  const std::function<void()> on_end = on_end_;
  on_end();
}

void Client::Read() {
  for (size_t budget = kMostBytesPerRead; budget > 0;) {
    const size_t have = request_.size();
    const auto request = have < sizeof(Request) ? Request() : StructAt<Request>(request_);
    if (!IsWellFormed(request)) return End();
    const size_t missing = sizeof(Request) + request.size - have;
    if (missing == 0) break;
    request_.resize(have + std::min(missing, budget));
    const ssize_t count =
        Receive(socket_.get(), {&request_[have], request_.size() - have}, descriptors_);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return End();
    request_.resize(have + std::max<ssize_t>(count, 0));
    if (count < 0) return;
    budget -= count;
  }
  const auto request = StructAt<Request>(request_);
  if (request_.size() != sizeof(Request) + request.size) return;
  const std::string whole = std::exchange(request_, {});
  Serve(request, absl::string_view(whole).substr(sizeof(Request)));
  descriptors_.clear();
  WatchSocket();
}

void Client::Serve(const Request& request, absl::string_view body) {
  if (request.operation != Operation::kCommand && request.operation != Operation::kDoorbell &&
      !services_.pacer.is_lock_step()) {
    services_.issm_files.Look();
  }
  switch (request.operation) {
    case Operation::kDescribe:
    case Operation::kIsSmPath:
    case Operation::kOpen:
    case Operation::kInterfaces:
    case Operation::kOpenVerbs:
    case Operation::kOpenRdmaCm:
      return ServeNodes(request, body.empty() ? services_.default_nodes : body);
    case Operation::kSysfs: {
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(body, absl::MaxSplits('\0', 1));
      return ServeNodes(request, parts.second.empty() ? services_.default_nodes : parts.second,
                        parts.first);
    }
    case Operation::kMemory:
      return Reply(TakeMemory());
    case Operation::kCommand:
      return ServeCommand(body);
    case Operation::kDoorbell:
      if (Command command{body, memory_}; memory_)
        services_.device_files.Write(last_file_, command);
      return;
    case Operation::kResolve:
      return Resolve(body);
    case Operation::kGuest:
      return AttachGuest(body);
    case Operation::kLack:
      services_.site.ReportLack(body);
      return Reply(0);
    case Operation::kRegister:
    case Operation::kUnregister:
    case Operation::kSend:
      return Reply(ServePort(request.operation, body));
    case Operation::kConsole:
      console_line_ = services_.site.SubmitLine(std::string(body),
                                                [this](int status, absl::string_view message) {
                                                  console_line_.Release();
                                                  Reply(status, message);
                                                  WatchSocket();
                                                });
  }
}

void Client::ServeNodes(const Request& request, absl::string_view nodes, absl::string_view path) {
  const Site& site = services_.site;
  const auto places = FindPlaces(services_.site.fabric().topology(), site.names(), nodes);
  if (!places.ok()) {
    return Reply(-ENODEV, absl::StrCat(dropin::kNodeVariable, ": ", places.status().message()));
  }
  if (request.device >= places->size()) return Reply(-ENODEV);
  if (request.operation == Operation::kInterfaces) return ListInterfaces(*places);
  if (request.operation == Operation::kOpenVerbs) {
    return OpenDeviceFile(request, {(*places)[request.device]});
  }
  if (request.operation == Operation::kOpenRdmaCm) return OpenDeviceFile(request, *places);
  if (request.operation != Operation::kSysfs) return ServeUmadDevice(request, *places);
  const absl::StatusOr<std::string> root =
      services_.sysfs.Refresh(*places, path, /*enters=*/request.port != 0);
  if (!root.ok()) services_.site.ReportLack(root.status().message());
  root.ok() ? Reply(0, *root) : Reply(-EIO);
}

void Client::ListInterfaces(const std::vector<Place>& places) {
  const fabric::Fabric& fabric = services_.site.fabric();
  const fabric::PortRef chosen{places.front().node, DefaultPort(fabric, places.front())};
  std::string interfaces;
  for (const Place& place : places) {
    for (int number = 1; number <= fabric.topology().node(place.node).port_count(); ++number) {
      const fabric::PortRef ref{place.node, static_cast<PortNumber>(number)};
      const std::optional<uint32_t> address = services_.addresses.Of(ref);
      if (!address) continue;
      const fabric::Port& port = fabric.port(ref);
      absl::StrAppend(&interfaces, BytesOf(dropin::Interface{
                                       port.gid().prefix, port.guid.value(), *address,
                                       port.state() == mad::PortState::kActive, ref == chosen}));
    }
  }
  Reply(0, interfaces);
}

void Client::OpenDeviceFile(const Request& request, std::vector<Place> places) {
  Site& site = services_.site;
  std::erase_if(places, [&](const Place& place) {
    return site.fabric().topology().node(place.node).is_switch();
  });
  if (places.empty()) return Reply(-ENODEV, "a switch has no verbs device");
  for (const Place& place : places) {
    if (site.fabric().powered(place.node)) continue;
    return Reply(-ENODEV,
                 absl::StrCat(QuotedIfNeeded(site.names()[place.node]), " is powered off"));
  }
  if (const absl::Status ready = site.fabric().data_plane().Prepare(); !ready.ok()) {
    site.ReportLack(ready.message());
    return Reply(-ENODEV);
  }
  const umad::Descriptor file =
      request.operation == Operation::kOpenVerbs
          ? services_.device_files.OpenVerbs(places.front().node, unused_verbs_file_)
          : services_.device_files.OpenRdmaCm(std::move(places));
  if (!file.is_open() || !Reply(file)) Reply(-errno);
}

int Client::TakeMemory() {
  if (descriptors_.empty() || !ProcessMemory::Accepts(descriptors_.front().get())) return -EBADF;
  memory_ = std::make_shared<ProcessMemory>(std::move(descriptors_.front()), &services_.pacer);
  return 0;
}

void Client::ServeCommand(absl::string_view bytes) {
  if (!memory_ || descriptors_.empty()) return Reply(-EBADF);
  Command command{bytes, memory_, descriptors_.size() > 1 ? IdOf(descriptors_[1].get()) : FileId()};
  last_file_ = IdOf(descriptors_.front().get());
  // Our copies would keep a file open that the program closes as soon as it has the reply.
  descriptors_.clear();
  const int error = services_.device_files.Write(last_file_, command);
  if (error != 0 || !command.new_descriptor.is_open()) return Reply(-error);
  if (!Reply(command.new_descriptor, BytesOf(command.new_descriptor_address))) Reply(-errno);
}

void Client::Resolve(absl::string_view name) {
  const std::optional<NodeId> node = services_.site.names().Lookup(name);
  const std::optional<uint32_t> address =
      node ? services_.addresses.Of({*node, DefaultPort(services_.site.fabric(), {*node})})
           : std::nullopt;
  if (!address) return Reply(0);
  Reply(1, absl::StrCat(*address >> 24, ".", *address >> 16 & 0xff, ".", *address >> 8 & 0xff, ".",
                        *address & 0xff));
}

void Client::ServeUmadDevice(const Request& request, const std::vector<Place>& places) {
  Site& site = services_.site;
  const Place& place = places[request.device];
  const dropin::Device device = DescribeDevice(site.fabric(), place);
  if (request.operation == Operation::kDescribe) {
    return Reply(static_cast<int>(places.size()), BytesOf(device));
  }

  if (request.port < device.first_port || request.port > device.last_port) return Reply(-EINVAL);
  const fabric::PortRef ref{place.node, static_cast<PortNumber>(request.port)};
  if (!site.fabric().powered(ref.node)) {
    return Reply(-ENODEV, absl::StrCat(site.names().PortName(ref), " is powered off"));
  }
  if (request.operation == Operation::kOpen) return Open(ref);
  const absl::StatusOr<std::string> path = services_.issm_files.PathOf(ref);
  path.ok() ? Reply(0, *path) : Reply(-EIO, path.status().message());
}

void Client::AttachGuest(absl::string_view name) {
  if (guest_ || descriptors_.size() != 2) return Reply(-EBADF);
  Site& site = services_.site;
  const absl::StatusOr<NodeId> node = site.names().Find(name);
  if (!node.ok()) return Reply(-EINVAL, absl::StrCat("--on: ", node.status().message()));
  Guest::Machine machine{.memory = std::move(descriptors_[0]),
                         .frames = std::move(descriptors_[1]),
                         .on_pause = [this](bool paused) { Reply(paused ? 1 : 0); },
                         .on_end =
                             [this](bool is_broken) {
                               guest_.reset();
                               Reply(is_broken ? -EPROTO : -EPIPE);
                             }};
  auto guest = Guest::Start(site, services_.pacer, *node, std::move(machine));
  if (!guest.ok()) {
    return Reply(absl::IsInvalidArgument(guest.status()) ? -EINVAL : -EBUSY,
                 absl::StrCat(QuotedIfNeeded(site.names()[*node]),
                              " cannot be a guest: ", guest.status().message()));
  }
  guest_ = *std::move(guest);
  Reply(0);
  if (site.host(*node)->paused()) Reply(1);
}

void Client::Open(fabric::PortRef ref) {
  if (port_) return Reply(-EBUSY);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return Reply(-errno);
  umad::Descriptor ours(ends[0]);
  const umad::Descriptor theirs(ends[1]);
  if (!Reply(theirs)) return Reply(-EIO);
  port_.emplace(services_.site, services_.pacer, ref, std::move(ours));
  port_watch_ = services_.pacer.Watch(ends[0], POLLIN, [this] { End(); });
}

int Client::ServePort(Operation operation, absl::string_view body) {
  if (!port_) return -EBADF;
  if (operation == Operation::kSend) return port_->Send(body);
  if (operation == Operation::kUnregister) {
    return body.size() == sizeof(uint32_t) ? port_->Unregister(StructAt<uint32_t>(body)) : -EINVAL;
  }
  if (body.size() != sizeof(dropin::AgentSpec)) return -EINVAL;
  return port_->Register(StructAt<dropin::AgentSpec>(body));
}

void Client::Reply(int result, absl::string_view bytes) {
  const dropin::Reply reply{result, static_cast<uint32_t>(bytes.size())};
  outbox_.Write(absl::StrCat(BytesOf(reply), bytes));
}

// So short a reply is one packet, which goes whole or not at all.
bool Client::Reply(const umad::Descriptor& descriptor, absl::string_view bytes) {
  const int sent = descriptor.get();
  std::string reply =
      absl::StrCat(BytesOf(dropin::Reply{0, static_cast<uint32_t>(bytes.size())}), bytes);
  iovec part{reply.data(), reply.size()};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(sent))] = {};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof(sent));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &sent, sizeof(sent));
  return sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

}  // namespace weft::programs
