#include "mad/umad/verbs_objects.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::umad {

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
