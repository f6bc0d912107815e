#include "programs/kernel/client.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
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
  return request.magic == dropin::kMagic && request.operation <= Operation::kConsole &&
         request.size <= most;
}

// An empty reply is one packet, so it goes whole or not at all.
bool ReplyWithDescriptor(int socket, int descriptor) {
  dropin::Reply reply;
  iovec part{&reply, sizeof(reply)};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(descriptor))] = {};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof(descriptor));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(descriptor));
  return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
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
        recv(socket_.get(), &request_[have], request_.size() - have, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return End();
    request_.resize(have + std::max<ssize_t>(count, 0));
    if (count < 0) return;
    budget -= count;
  }
  const auto request = StructAt<Request>(request_);
  if (request_.size() != sizeof(Request) + request.size) return;
  const std::string whole = std::exchange(request_, {});
  Serve(request, absl::string_view(whole).substr(sizeof(Request)));
  WatchSocket();
}

void Client::Serve(const Request& request, absl::string_view body) {
  services_.issm_files.Look();
  switch (request.operation) {
    case Operation::kDescribe:
    case Operation::kIsSmPath:
    case Operation::kOpen:
      return ServeDevice(request, body.empty() ? services_.default_nodes : body);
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

void Client::ServeDevice(const Request& request, absl::string_view nodes) {
  Site& site = services_.site;
  const auto places = FindPlaces(site.fabric().topology(), site.names(), nodes);
  if (!places.ok()) {
    return Reply(-ENODEV, absl::StrCat(dropin::kNodeVariable, ": ", places.status().message()));
  }
  if (request.device >= places->size()) return Reply(-ENODEV);
  const Place& place = (*places)[request.device];
  const dropin::Device device = DescribeDevice(site.fabric(), place);
  if (request.operation == Operation::kDescribe) {
    return Reply(static_cast<int>(places->size()), std::string(dropin::BytesOf(device)));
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

void Client::Open(fabric::PortRef ref) {
  if (port_) return Reply(-EBUSY);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return Reply(-errno);
  umad::Descriptor ours(ends[0]);
  const umad::Descriptor theirs(ends[1]);
  if (!ReplyWithDescriptor(socket_.get(), theirs.get())) return Reply(-EIO);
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
  outbox_.Write(absl::StrCat(std::string(dropin::BytesOf(reply)), bytes));
}

}  // namespace weft::programs
