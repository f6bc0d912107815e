#include "cli/check/fabric_page.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_replace.h"
#include "cli/fabric_page_template.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

// page/fabric.js reads what this collects.
class PageData {
 public:
  // The fabric itself must come first. Of an older one, only what is gone is added.
  void AddFabric(const fabric::Topology& topology, const fabric::RouteDetails& details,
                 const std::set<fabric::PortRef>& slow_ends) {
    const bool is_old = !nodes_.empty();
    const fabric::NodeNames names(topology);
    std::vector<size_t> places;  // By node.
    for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
      const fabric::NodeSpec& node = topology.nodes()[index];
      const auto [known, is_new] = places_.try_emplace({node.guid, node.type}, nodes_.size());
      places.push_back(is_old ? known->second : nodes_.size());
      if (is_old && !is_new) continue;
      nodes_.push_back({{"name", QuotedIfNeeded(names[NodeId(index)])},
                        {"label", Printable(names[NodeId(index)])},
                        {"description", Printable(node.description)},
                        {"guid", FormatGuid(node.guid)},
                        {"isSwitch", node.is_switch()},
                        {"isGone", is_old}});
    }
    for (const fabric::PortRef end : fabric::EachCableEnd(topology)) {
      const fabric::PortRef far = *topology.port(end).peer;
      const End near_end(places[end.node.value()], end.port);
      const End far_end(places[far.node.value()], far.port);
      if (!known_cables_.insert(std::minmax(near_end, far_end)).second) continue;
      Json cable = {{"ends", Json::array({EndAsJson(near_end, end, details),
                                          EndAsJson(far_end, far, details)})},
                    {"rate", topology.port(end).rate.text()}};
      if (is_old) cable["isGone"] = true;
      if (slow_ends.contains(end) || slow_ends.contains(far)) cable["isSlow"] = true;
      cables_.push_back(std::move(cable));
    }
  }

  Json Finish() && { return {{"nodes", std::move(nodes_)}, {"cables", std::move(cables_)}}; }

 private:
  using End = std::pair<size_t, PortNumber>;  // By the node's place on the page.

  static Json EndAsJson(End end, fabric::PortRef port, const fabric::RouteDetails& details) {
    Json object = {{"node", end.first}, {"port", end.second}};
    if (details.loads.contains(port)) object["load"] = details.loads.at(port);
    if (details.missed_by.contains(port)) object["missedBy"] = details.missed_by.at(port);
    if (details.looping_ports.contains(port)) object["isLooping"] = true;
    return object;
  }

  Json nodes_ = Json::array();
  Json cables_ = Json::array();
  std::map<std::pair<Guid, mad::NodeType>, size_t> places_;
  std::set<std::pair<End, End>> known_cables_;
};

}  // namespace

std::string FormatFabricPage(absl::string_view title, const fabric::Topology& topology,
                             const fabric::Topology* old, const CheckOutcome& outcome) {
  // The picture shows the fabric after the failure of `--lose`.
  const bool shows_loss =
      outcome.losses && outcome.losses->size() == 1 && outcome.losses->front().details;
  const std::optional<fabric::RouteDetails>& details =
      shows_loss ? outcome.losses->front().details : outcome.verdict.report.details;
  std::set<fabric::PortRef> slow_ends;
  for (const fabric::SlowLink& link : outcome.cabling.slow_links) slow_ends.insert(link.end);

  PageData page;
  page.AddFabric(topology, details.value_or(fabric::RouteDetails()), slow_ends);
  if (old != nullptr) page.AddFabric(*old, {}, {});
  Json data = std::move(page).Finish();
  data["title"] = Printable(title);
  data["showsLoss"] = shows_loss;
  data["report"] = OutcomeAsJson(outcome);
  // With no '<', the text cannot end the element that holds it.
  const std::string text =
      absl::StrReplaceAll(data.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace),
                          {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kFabricPageTemplate, {{"FABRIC_AS_JSON", text}});
}

}  // namespace weft::cli
