#include "programs/kernel/private_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

std::string FolderTemplate() {
  constexpr size_t kRoomForNames = 32;
  const char* given = std::getenv("TMPDIR");
  const bool usable = given != nullptr && given[0] == '/' &&
                      std::strlen(given) + kRoomForNames < sizeof(sockaddr_un::sun_path);
  return absl::StrCat(usable ? given : "/tmp", "/weft-XXXXXX");
}

absl::Status CannotMake(const std::string& path) {
  const char* cause = std::strerror(errno);
  return absl::UnavailableError(absl::StrCat("cannot make ", Printable(path), ": ", cause));
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateSocket>> PrivateSocket::Create() {
  std::string folder = FolderTemplate();
  if (mkdtemp(folder.data()) == nullptr) return CannotMake(folder);
  std::unique_ptr<PrivateSocket> made(new PrivateSocket(folder));
  const std::string path = made->path();
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  made->socket_ = umad::Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made->socket_.is_open() ||
      bind(made->get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      chmod(path.c_str(), S_IRUSR | S_IWUSR) != 0 || listen(made->get(), SOMAXCONN) != 0) {
    return CannotMake(path);
  }
  return made;
}

PrivateSocket::~PrivateSocket() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

absl::StatusOr<umad::Descriptor> PrivateSocket::Accept() {
  umad::Descriptor accepted(accept4(get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!accepted.is_open()) return absl::ErrnoToStatus(errno, "accept");
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(accepted.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid != geteuid()) {
    return absl::PermissionDeniedError("the client is another user's");
  }
  return accepted;
}

}  // namespace weft::programs
