#include "mad/umad/refusals.h"

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::umad {
namespace {

using mad::MgmtClass;

absl::Status AnotherSm(const LocalPort& port) {
  return absl::AlreadyExistsError(
      absl::StrCat("another subnet manager runs on ", port.name(),
                   "; stop it (`systemctl stop opensm`), choose another port with --ca and --port, "
                   "or look on with --dry-run"));
}

// `node` is the kind of device file: "umad" or "issm".
absl::Status CannotOpenNode(const LocalPort& port, absl::string_view node, int error) {
  const std::string cause = absl::StrFormat("cannot open the %s device of %s: %s; ", node,
                                            port.name(), std::strerror(error));
  if (error == EACCES || error == EPERM) {
    return absl::PermissionDeniedError(absl::StrFormat(
        "%srun as root, or give this user read and write access to /dev/infiniband/%s*", cause,
        node));
  }
  return absl::UnavailableError(absl::StrCat(
      cause, "load ib_umad (`modprobe ib_umad`), and in a container pass /dev/infiniband in"));
}

absl::Status ClassIsHeld(const LocalPort& port, const mad::Registration& registration) {
  switch (registration.mgmt_class) {
    case MgmtClass::kCm:
      return absl::AlreadyExistsError(absl::StrCat(
          "the CM class of ", port.name(),
          " is held by the kernel's ib_cm, or by another user-space CM; unload ib_cm and its users "
          "(`modprobe -r rdma_ucm rdma_cm ib_ipoib ib_cm`), or start weft before it loads"));
    case MgmtClass::kSubnLidRouted:
    case MgmtClass::kSubnDirected:
    case MgmtClass::kSubnAdm:
      return AnotherSm(port);
    default:
      return absl::AlreadyExistsError(absl::StrFormat(
          "another agent on %s holds a method of class %#04x; stop the program that registered it",
          port.name(), static_cast<int>(registration.mgmt_class)));
  }
}

}  // namespace

absl::Status CannotOpen(const LocalPort& port, int error) {
  return CannotOpenNode(port, "umad", error);
}

absl::Status CannotRegister(const LocalPort& port, const mad::Registration& registration,
                            int error) {
  // The registration has passed CheckRegistration, which leaves EINVAL one meaning.
  if (error == EINVAL && !registration.methods.empty()) return ClassIsHeld(port, registration);
  const std::string cause =
      absl::StrFormat("cannot register class %#04x on %s: %s",
                      static_cast<int>(registration.mgmt_class), port.name(), std::strerror(error));
  if (error == EPROTONOSUPPORT) {
    return absl::FailedPreconditionError(
        absl::StrCat(cause,
                     "; the port has no QP0. On a virtual function, use the physical one; on a "
                     "multi-plane adapter, add its SMI device with `rdma dev add`"));
  }
  if (error == EACCES || error == EPERM) {
    return absl::PermissionDeniedError(
        absl::StrCat(cause, "; run as root, under a security policy that lets it manage the port"));
  }
  return absl::UnavailableError(absl::StrCat(cause, "; `dmesg` may say why"));
}

absl::Status CannotClaimIsSm(const LocalPort& port, int error) {
  return error == EAGAIN ? AnotherSm(port) : CannotOpenNode(port, "issm", error);
}

}  // namespace weft::umad
