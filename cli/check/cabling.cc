#include "cli/check/cabling.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/check/failure.h"
#include "cli/check/verdict.h"
#include "fabric/checks/single_points.h"

namespace weft::cli {
namespace {

std::vector<std::string> LinesOfSlowLinks(const CablingFindings& findings) {
  std::vector<std::string> lines;
  lines.reserve(findings.slow_links.size());
  for (const fabric::SlowLink& link : findings.slow_links) lines.push_back(link.text);
  return lines;
}

}  // namespace

CablingFindings JudgeCabling(const fabric::Topology& topology) {
  CablingFindings findings{fabric::FindSlowLinks(topology)};
  const fabric::NodeNames names(topology);
  for (const auto& [place, hosts] : fabric::FindSinglePointsOfFailure(topology)) {
    const Failure failure =
        place.port == 0 ? Failure{.nodes = {place.node}} : Failure{.cables = {place}};
    findings.single_points.push_back({NamesOfLost(topology, names, failure), hosts});
  }
  return findings;
}

Json CablingAsJson(const CablingFindings& findings) {
  Json points = Json::array();
  for (const CablingFindings::SinglePoint& point : findings.single_points) {
    points.push_back({{"lost", point.lost}, {"hosts_cut_off", point.hosts}});
  }
  return {{"slow_links", LinesOfSlowLinks(findings)}, {"single_points_of_failure", points}};
}

void PrintCabling(const CablingFindings& findings) {
  if (!findings.slow_links.empty()) PrintFindings("Slow links:", LinesOfSlowLinks(findings));
  std::vector<std::string> lines;
  lines.reserve(findings.single_points.size());
  for (const CablingFindings::SinglePoint& point : findings.single_points) {
    lines.push_back(absl::StrCat(absl::StrJoin(point.lost, " to "), " would cut off ", point.hosts,
                                 point.hosts == 1 ? " host" : " hosts",
                                 point.lost.size() == 1 ? " on other switches" : ""));
  }
  PrintFindings(lines.empty() ? "Single points of failure: none but each host's cable and switch"
                              : "Single points of failure:",
                lines);
}

}  // namespace weft::cli
