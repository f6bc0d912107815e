#include "mad/umad/verbs_objects.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "mad/support/text.h"

namespace weft::umad {

absl::StatusOr<Owned<ibv_context>> OpenDevice(const std::string& name) {
  int count = 0;
  ibv_device** devices = ibv_get_device_list(&count);
  const absl::Cleanup free_list = [devices] {
    if (devices != nullptr) ibv_free_device_list(devices);
  };
  for (ibv_device* device : absl::MakeSpan(devices, devices == nullptr ? 0 : count)) {
    if (name != ibv_get_device_name(device)) continue;
    if (Owned<ibv_context> context{ibv_open_device(device)}) return context;
    return absl::PermissionDeniedError(absl::StrCat("cannot open the verbs of ", Printable(name),
                                                    ": ", std::strerror(errno),
                                                    "; get access to /dev/infiniband/uverbs*"));
  }
  return absl::NotFoundError(absl::StrCat("libibverbs does not know ", Printable(name),
                                          "; load ib_uverbs and install ibverbs-providers"));
}

absl::Status VerbsStatus(absl::string_view action, int error) {
  if (error == 0) return absl::OkStatus();
  const std::string message = absl::StrCat("cannot ", action, ": ", std::strerror(error));
  switch (error) {
    case EINVAL:
      return absl::InvalidArgumentError(message);
    case ENOMEM:
      return absl::ResourceExhaustedError(message + "; check the limit of 'ulimit -l'");
    default:
      return absl::UnavailableError(message);
  }
}

absl::StatusOr<RegisteredBytes> RegisteredBytes::Create(ibv_pd& domain, std::vector<uint8_t> bytes,
                                                        unsigned access) {
  RegisteredBytes made{.bytes = std::move(bytes)};
  if (made.bytes.empty()) return made;
  made.region.reset(ibv_reg_mr(&domain, made.bytes.data(), made.bytes.size(), access));
  if (made.region == nullptr) return VerbsStatus("register memory", errno);
  return made;
}

}  // namespace weft::umad
