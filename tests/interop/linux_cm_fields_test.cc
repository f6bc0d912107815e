// Linux's table of the CM's fields agrees with ours. tshark knows only some of these messages.
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/support/text.h"
#include "mad/wire/cm_messages.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

using OffsetAndWidth = std::pair<uint64_t, uint64_t>;  // In bits, from the start of the MAD.
using LinuxFields = std::map<std::string, OffsetAndWidth>;

std::string FindLinuxHeader() {
  std::error_code none;
  for (const auto& folder : std::filesystem::directory_iterator("/usr/src", none)) {
    const std::filesystem::path header = folder.path() / "include/rdma/ibta_vol1_c12.h";
    if (exists(header, none)) return header;
  }
  return "";
}

// A field is `#define NAME MACRO(struct MESSAGE, byte[, bit][, width][, type])`.
LinuxFields ReadLinuxFields(const std::string& header) {
  constexpr uint64_t kMadHeaderBytes = 24;
  const std::string text = absl::StrReplaceAll(ReadFile(header), {{"\\\n", " "}});
  LinuxFields fields;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t(,)"), absl::SkipEmpty());
    if (words.size() < 6 || !absl::StartsWith(words[2], "CM_FIELD")) continue;
    const auto number = [&](size_t place) { return ParseNumber(words.at(place)).value_or(0); };
    const uint64_t start = 8 * (kMadHeaderBytes + number(5));
    fields[words[1]] = words[2] == "CM_FIELD_BLOC"    ? OffsetAndWidth(start + number(6), number(7))
                       : words[2] == "CM_FIELD64_LOC" ? OffsetAndWidth(start, 64)
                                                      : OffsetAndWidth(start, number(6));
  }
  return fields;
}

std::string LinuxName(absl::string_view message, absl::string_view field) {
  return absl::StrReplaceAll(absl::StrCat("CM_", message, "_", absl::AsciiStrToUpper(field)),
                             {{"REJECT_INFO", "REJECTED_INFO"},
                              {"REP_LOCAL_EECN", "REP_LOCAL_EE_CONTEXT_NUMBER"},
                              {"REMOTE_QPN", "REMOTE_QPN_EECN"},
                              {"AP_STATUS", "AR_STATUS"},
                              {"REQUEST_ID", "REQUESTID"},
                              {"SIDR_REQ_SERVICE_ID", "SIDR_REQ_SERVICEID"},
                              {"SIDR_REP_SERVICE_ID", "SIDR_REP_SERVICEID"}});
}

TEST(LinuxCmFields, HaveThePlacesAndWidthsOfOurs) {
  const std::string header = FindLinuxHeader();
  if (header.empty()) GTEST_SKIP() << "needs the kernel's headers under /usr/src";
  LinuxFields theirs = ReadLinuxFields(header);
  const auto compare = [&](absl::string_view message, const auto& table) {
    for (const mad::FieldSpec& field : SpecsOf(table)) {
      const std::string name = LinuxName(message, field.name);
      EXPECT_EQ(OffsetAndWidth(field.bit_offset, field.bit_width), theirs[name]) << name;
    }
  };
  compare("REQ", mad::kReq);
  compare("MRA", mad::kMra);
  compare("REJ", mad::kRej);
  compare("REP", mad::kRep);
  compare("RTU", mad::kRtu);
  compare("DREQ", mad::kDreq);
  compare("DREP", mad::kDrep);
  compare("LAP", mad::kLap);
  compare("APR", mad::kApr);
  compare("SIDR_REQ", mad::kSidrReq);
  compare("SIDR_REP", mad::kSidrRep);
}

}  // namespace
}  // namespace weft::test
