// Choosing a port and explaining refusals, on made-up ports: nothing here reaches a device.
#include <gmock/gmock.h>

#include <cerrno>

#include "mad/umad/kernel_port.h"
#include "mad/umad/port_choice.h"
#include "mad/umad/refusals.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::umad {
namespace {

using absl::StatusCode;
using mad::PortState;
using test::FailsWith;

constexpr PortUse kSm = PortUse::kSubnetManagement;

std::vector<LocalPort> Machine() {
  return {{"mlx4_0", {.number = 1, .state = PortState::kDown}},
          {"mlx4_0", {.number = 2, .state = PortState::kInit}},
          {"mlx5_0", {.number = 1, .state = PortState::kActive, .is_ethernet = true}},
          {"mlx5_1", {.number = 1, .state = PortState::kActive}},
          {"mlx5_2", {.number = 1, .state = PortState::kDown}, /*is_disabled=*/true}};
}

TEST(ChoosePort, PrefersAnActivePortThenOneWithALink) {
  const std::vector<std::pair<PortChoice, std::string>> cases = {
      {{.use = kSm}, "mlx5_1 port 1"},
      {{}, "mlx5_0 port 1"},
      {{.ca = "mlx4_0", .use = kSm}, "mlx4_0 port 2"},
      {{.number = 2, .use = kSm}, "mlx4_0 port 2"}};
  for (const auto& [choice, name] : cases) {
    ASSERT_OK_AND_ASSIGN(const ChosenPort chosen, ChoosePort(Machine(), choice));
    EXPECT_EQ(chosen.port.name(), name);
    EXPECT_FALSE(chosen.smi);
  }
}

LocalPort ActivePort(const std::string& ca, PortNumber number, uint64_t guid, bool is_sm_disabled) {
  return {.ca = ca,
          .status = {.port_guid = Guid(guid), .number = number, .state = PortState::kActive},
          .is_sm_disabled = is_sm_disabled};
}

TEST(ChoosePort, AnSmPassesOverAPortThatMayNotRunOne) {
  const std::vector<LocalPort> ports = {ActivePort("mlx5_0", 1, 0xa, true),
                                        ActivePort("mlx5_1", 1, 0xb, false)};
  EXPECT_EQ(ChoosePort(ports, {.use = kSm})->port.ca, "mlx5_1");
  EXPECT_EQ(ChoosePort(ports, {})->port.ca, "mlx5_0");
  EXPECT_THAT(ChoosePort(ports, {.use = kSm, .guid = Guid(0xa)}),
              FailsWith(StatusCode::kFailedPrecondition, "IsSMDisabled"));
  EXPECT_THAT(ChoosePort(ports, {.use = kSm, .guid = Guid(0xc)}),
              FailsWith(StatusCode::kNotFound, "0x000000000000000b (mlx5_1 port 1)"));
}

TEST(ChoosePort, EitherDeviceOfAMultiPlaneAdapterStandsForBoth) {
  std::vector<LocalPort> ports = {ActivePort("mlx5_0", 1, 0xa, true),
                                  ActivePort("smi0", 1, 0xa, false),
                                  ActivePort("smi0", 2, 0xa, false)};
  ports[1].status.state = PortState::kDown;
  for (const PortChoice& choice : std::vector<PortChoice>{
           {.use = kSm}, {.ca = "mlx5_0", .use = kSm}, {.ca = "smi0", .number = 2, .use = kSm}}) {
    ASSERT_OK_AND_ASSIGN(const ChosenPort chosen, ChoosePort(ports, choice));
    EXPECT_EQ(chosen.port.name(), "mlx5_0 port 1");
    EXPECT_EQ(chosen.smi.value_or(LocalPort()).name(), "smi0 port 2");
  }
  ASSERT_OK_AND_ASSIGN(const ChosenPort for_cm, ChoosePort(ports, {.ca = "smi0"}));
  EXPECT_EQ(for_cm.port.ca, "mlx5_0");
  EXPECT_FALSE(for_cm.smi);
}

TEST(ChoosePort, GivesTheCauseAndTheRemedy) {
  EXPECT_THAT(ChoosePort({}, {}), FailsWith(StatusCode::kNotFound, "modprobe ib_umad"));
  EXPECT_THAT(ChoosePort(Machine(), {.ca = "mlx5_1", .number = 2}),
              FailsWith(StatusCode::kNotFound,
                        "no mlx5_1 port 2; with --ca and --port, choose one of: mlx4_0 port 1, "));
  const std::vector<std::pair<PortChoice, std::string>> cases = {
      {{.ca = "mlx4_0", .number = 1, .use = kSm}, "mlx4_0 port 1 is down; check its cable"},
      {{.ca = "mlx4_0"}, "mlx4_0 port 2 has a link but is not Active; start a subnet manager"},
      {{.ca = "mlx5_0", .use = kSm}, "Ethernet"},
      {{.ca = "mlx5_2"}, "disabled"}};
  for (const auto& [choice, text] : cases) {
    EXPECT_THAT(ChoosePort(Machine(), choice), FailsWith(StatusCode::kFailedPrecondition, text));
  }
}

TEST(Refusals, GiveTheCauseAndTheRemedy) {
  const LocalPort port = Machine()[3];
  const mad::Registration cm{mad::MgmtClass::kCm, 2, {mad::Method::kSend}};
  const mad::Registration sm{mad::MgmtClass::kSubnDirected, 1, {mad::Method::kGet}};
  EXPECT_THAT(CannotOpen(port, EACCES),
              FailsWith(StatusCode::kPermissionDenied, "access to /dev/infiniband/umad*"));
  EXPECT_THAT(CannotOpen(port, EINVAL), FailsWith(StatusCode::kUnavailable, "modprobe ib_umad"));
  EXPECT_THAT(CannotRegister(port, cm, EINVAL),
              FailsWith(StatusCode::kAlreadyExists, "unload ib_cm"));
  EXPECT_THAT(CannotRegister(port, sm, EINVAL),
              FailsWith(StatusCode::kAlreadyExists, "another subnet manager runs on mlx5_1"));
  EXPECT_THAT(CannotRegister(port, sm, EPROTONOSUPPORT),
              FailsWith(StatusCode::kFailedPrecondition, "no QP0"));
  EXPECT_THAT(CannotClaimIsSm(port, EAGAIN), FailsWith(StatusCode::kAlreadyExists, "stop it"));
  EXPECT_THAT(CannotClaimIsSm(port, EACCES),
              FailsWith(StatusCode::kPermissionDenied, "/dev/infiniband/issm*"));
}

TEST(KernelPort, ReadsTheGidTableOfTheSameAdapterAndPrefersRoceV2) {
  const test::TempDir sysfs;
  sysfs.Write("roce0/node_guid", "0002:c903:0000:0004\n");
  const auto add = [&](const std::string& index, const std::string& gid, const std::string& type) {
    sysfs.Write("roce0/ports/1/gids/" + index, gid + "\n");
    sysfs.Write("roce0/ports/1/gid_attrs/types/" + index, type + "\n");
  };
  add("0", "fe80:0000:0000:0000:0000:0000:0000:0001", "IB/RoCE v1");
  add("1", "fe80:0000:0000:0000:0000:0000:0000:0001", "RoCE v2");
  add("2", "0000:0000:0000:0000:0000:0000:0000:0000", "");
  add("3", "0000:0000:0000:0000:0000:ffff:c000:0201", "RoCE v2");

  LocalPort port{"roce0", {.node_guid = Guid(0x0002c90300000004), .number = 1}};
  const auto kernel = KernelPort::Find(port, sysfs.path());
  ASSERT_NE(kernel, nullptr);
  EXPECT_THAT(kernel->ReadGids(), testing::ElementsAre(Gid{}, *ParseGid("fe80::1"), Gid{},
                                                       *ParseGid("::ffff:192.0.2.1")));
  port.status.node_guid = Guid(5);
  EXPECT_EQ(KernelPort::Find(port, sysfs.path()), nullptr);
}

}  // namespace
}  // namespace weft::umad
